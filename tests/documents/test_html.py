import lxml.html
import pytest
from stub_translator import run_stub


@pytest.mark.parametrize(
    "template",
    [
        "<!DOCTYPE html><title>{a} &amp; {b}</title><p CLASS=x>{a}\n   {b}<br>{a}",
        """<img src="a b.png" alt="{a}" title='{b}' data-title="one"><input placeholder="{a}" value="one">""",
        '<meta name="description" content="{a}"><meta name="keywords" content="one">',
        "<script>if (a < b) one('<p>two</p>')</script><style>p {{ color: red }}</style><!-- one -->{a}",
        "<pre>one <b>two</b></pre><textarea>one</textarea>{a} <code>two</code> <kbd>one</kbd> <svg><g>one</g></svg>",
        '<div translate="no" title="one">one <b>two</b><p translate="yes">{a}</p>two</div>{b}',
        '<ul><li translate=no>one<li>{a} <span class="big notranslate">two</span></ul><p translate=no>one<p>{b}',
        "<p><?php echo $one->two;\n ?> {a} <%= one.two > 1 %> {b}</p>\n<p>{a}",
        '<select><option>one<option value="two">{b}</select>',
        "{a} {{{{ one | two }}}} {{% if one < two %}}{b} &lt;g1&gt; {{1}}",
        "{a} Co<sub>2</sub> {b} H<sub>two</sub>o {a} x<sup>n</sup>, {b}<sup><a href=x>[one]</a></sup>.<sup>2</sup> {a}",
        "{a} Ca(oh)<sub>2</sub> <i>x</i><sub>n</sub> {b} &#36;{{one}} &lt;%= two %&gt; <svg><style/></svg> {a}",
        '<html lang="en">{a} <i lang="fr" title="one">one <b lang="en-GB">{b}</b></i><p lang=de>one<p>{a}',
        '<optgroup label="{a}"><option label="{b}"></optgroup><input type="reset" value="{a}"><th abbr="{b}">',
        '{a}<script src="a.js"/>one = "two"</script>{b} <i class="material-icons">one</i>',
        "{a} &#123;&#123; one &#125;&#125; {b} &lbrace;% one %&#x7d; {a}",
        "{{{{#if one}}}}{a}{{{{else}}}}{b}{{{{/if}}}} {{# one #}}",
        """<a title="{{% trans "one" %}}" alt="{a} {{{{ "two" }}}}">""",
        "<b>{a} <i>{b}</b> {a}</i> <a href='unterminated",
    ],
)
def test_only_text_and_text_attributes_change(template):
    assert run_stub(template.format(a="one", b="two"), "html").text == template.format(a="ONE", b="TWO")


def test_inline_tags_follow_their_words():
    source = '<p>I <b>read</b> the <a href="?a&amp;b" title="Tip">book <code>x</code></a>.</p>'
    model = {"I <g1>read</g1> the <g3>book {4}</g3>.": "Das <g3>Buch {4}</g3> <g1>las</g1> ich.", "Tip": "Tipp"}
    expected = '<p>Das <a href="?a&amp;b" title="Tipp">Buch <code>x</code></a> <b>las</b> ich.</p>'
    assert run_stub(source, "html", model).text == expected


def test_links_of_a_menu_are_separate_segments():
    model = {"Home": "Start", "Help": "Hilfe"}
    assert run_stub("<a>Home</a> | <a>Help</a>", "html", model).text == "<a>Start</a> | <a>Hilfe</a>"


def test_model_output_cannot_add_a_tag_or_an_attribute():
    output = """"'></title><script>alert(1)</script> onload=x &amp; <!--"""
    source = "<title>a</title><p title=a>a <img alt='a' title=\"a\">"
    root = lxml.html.document_fromstring(run_stub(source, "html", lambda _: output).text)
    title, paragraph, image = root.xpath("//head/* | //body//*")
    assert (title.text, paragraph.text.strip()) == (output, output)
    assert (paragraph.attrib, image.attrib) == ({"title": output}, {"alt": output, "title": output})


def test_segment_whose_tag_is_lost_keeps_its_source():
    document = run_stub("<p>A <b>dog</b>&trade;<p>Cat", "html", lambda _: "Tier")
    assert document.text == "<p>A <b>dog</b>&trade;<p>Tier"
    assert [segment.source for segment in document.untranslated] == ["A <b>dog</b>&trade;"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"<html lang=en><p>Size", '<html lang="de"><p>Gr&#246;&#223;e'),
        (b'<meta charset="latin1"><!--\xe9--><p>Size', '<meta charset="utf-8"><!--é--><p>Größe'),
    ],
)
def test_language_and_charset_describe_the_output(source, expected):
    assert run_stub(source, "html", {"Size": "Größe"}, language="de").text == expected


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        ("Use CO<sub>2</sub> here", {"Use {1} here": "Hier {1} nutzen"}, "Hier CO<sub>2</sub> nutzen"),
        ("Old.<sup>1</sup> New", {"Old.": "Alt.", "New": "Neu"}, "Alt.<sup>1</sup> Neu"),
        ("<b>Price</b><b>Size</b>", {"Price": "Preis", "Size": "Format"}, "<b>Preis</b><b>Format</b>"),
        ("See <my-link>it</my-link>", {"See <g1>it</g1>": "<g1>Es</g1> sehen"}, "<my-link>Es</my-link> sehen"),
        ("<html lang=en><p lang=en-US>Dog", {"Dog": "Hund"}, '<html lang="de"><p lang="de">Hund'),
    ],
)
def test_segments_follow_the_meaning_of_elements(source, model, expected):
    assert run_stub(source, "html", model, language="de").text == expected


@pytest.mark.parametrize("source", ["<p>A {{ dog", "<p>{n, plural, other {dogs}}", "<html lang=de><p>Ein Hund"])
def test_content_that_is_not_understood_is_untouched_and_reported(source):
    document = run_stub(source, "html", language="de")
    assert (document.text, len(document.untranslated)) == (source, 1)


def test_charset_is_declared_after_the_first_kilobyte():
    source = f'<!-- <meta charset="koi8-r"> {"x" * 2000} --><meta charset="windows-1252"><p>é'
    assert run_stub(source.encode("cp1252"), "html", str).text == source.replace("windows-1252", "utf-8")


def test_named_placeholders_and_an_index_do_not_reach_the_model():
    source = "<p>Hi {name}, #{user.name}, *|NAME|* and x<sub>i + 1</sub>"
    assert run_stub(source, "html", {"Hi {1}, {2}, {3} and {4}": "Hi {1}, {2}, {3} und {4}"}).text == source.replace(
        "and", "und"
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<span>Price</span>\n  <span>Free delivery</span>", {"Price", "Free delivery"}),
        ("<span>Build</span> <span>faster</span>", {"<g1>Build</g1> <g3>faster</g3>"}),
        ("</sub>Dog", {"Dog"}),
        ("Inbox<b>New</b>", {"Inbox", "New"}),
        ("<b>Dog</b>s", {"<g1>Dog</g1>s"}),
        ("<p><sub>Copyright</sub></p>", {"Copyright"}),
    ],
)
def test_model_receives_each_separate_phrase(source, expected):
    document = run_stub(source, "html", {text: text for text in expected})
    assert (document.segment_count, document.untranslated) == (len(expected), [])
