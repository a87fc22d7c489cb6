import html
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from stub_translator import run_stub

render_html = MarkdownIt().enable(["table", "strikethrough"]).render  # independent of the adapter's parser


@pytest.mark.parametrize(
    "template",
    [
        "---\ntitle: one\n---\n\n# 1. {a} {{#one}}\n\n{b}\n===\n",
        "{a}\n\n---\n## {b}\n\n{a}\n\n---\n## {b}\n",
        "+++\ntitle = 'one'\n+++\n{a}\n\n```one\ntwo\n```\n\n    one\n",
        "> [!NOTE]\n> {a} ü\n> {b}  \n> {a}\n\n- [x] {a}\n  {b}\n  1. {a}\n",
        "| {a} | `one\\|two` |\n|:--|--:|\n| {a} \\| {b} | **{b}** |\n",
        '[{a}](one.md "two") ![{b}](<one two.png>) [{a}][two] <https://a.example> https://b.example/a_b\n\n[two]: x',
        "{a} \\*{b}\\* &lt;file&gt; $one$ ~~{a}~~ _{b}_[^one]\n\n[^one]: {b}\n\n$$\ntwo\n$$\n",
        '<p align="center">\n  <img alt="{a}"> {b}\n</p>\n\n{a} <kbd>two</kbd> <b>{b}</b>\n',
        '<div translate="no">\n\none *two*\n\n</div>\n\n{a} <code>two\n\n{b}',
        "---\n\ntitle: one\n---\n\n{a}\n",
        '!!! note "{a} é"\n\n    {b}\n\n    ??? tip\n        {a}\n\n=== "{b}"\n\n    {a}\n\n```\n!!! one "two"\n```',
        "import One from 'two';\n\n<Tabs values={{[{{label: 'one'}}]}}>\n\n{a}\n\n</Tabs>\n\nexport const one = two\n",
        "{a}\n\n{{% highlight one %}}\none *two*\n\ntwo\n{{% endhighlight %}}\n\n{b} {{{{< one a_b='*two*' >}}}}",
        "{a} \\{{\\{{ one \\}}\\}} `{{{{` {b} `}}}}`",
        "{{{{< highlight one >}}}}\ntwo\n{{{{< /highlight >}}}}\n\n{a}",
        ":::one {a} `two`\n{b}\n:::\n\n:::one[{a} é]{{.two}}\n{b}\n:::\n\n::: one {b}\n{a}\n:::\n",
        "/// one | {a}\n{b}\n///\n\n> [!one]- {a}\n> {b}\n\n*[one]: {b}\n\n(one)=\n# {a}\n",
        "::: one.two\n    one: two\n\n{{{{< mermaid >}}}}\none\n{{{{< /mermaid >}}}}\n\n<<< one\n\n{a}",
        "{a} {{one}}`two` {{one.two}} :one-two: {b}",
        "::: one\n{a} {{{{ two }}}} :smile:\n:::\n",
    ],
)
def test_only_text_changes(template):
    assert run_stub(template.format(a="one", b="two"), "markdown").text == template.format(a="ONE", b="TWO")


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        (
            "> Read *the\n> book* in `x`.",
            {"Read <g1>the book</g1> in {4}.": "In {4} <g1>das Buch</g1> lesen."},
            "> In `x` *das\n> Buch* lesen.",
        ),
        ("[dog] [cat][]\n\n[dog]: a\n[cat]: b", str.upper, "[DOG][dog] [CAT][cat]\n\n[dog]: a\n[cat]: b"),
        ("A _dog_ house", lambda _: "Eine <g1>Hunde</g1>hütte", "Eine *Hunde*hütte"),
        ("one\ntwo three", lambda _: "eins - zwei", "eins\n\\- zwei"),
        ('[A](b){ .c d="_e" } dog', {"<g1>A</g1> dog": "Hund <g1>B</g1>"}, 'Hund [B](b){ .c d="_e" }'),
        (":::tip A dog\nbarks\n:::", {"A dog": "Ein Hund", "barks": "bellt"}, ":::tip Ein Hund\nbellt\n:::"),
        ("First", lambda _: "1. Platz", "1\\. Platz"),
        ("See [this](a)", lambda _: "Sieh!<g1>das</g1>", "Sieh\\![das](a)"),
        ("A **big** dog", lambda _: "Ein<g1> Hund </g1>da", "A **big** dog"),
        ("\\*a\\* &lt;b&gt;", lambda _: "lost", "\\*a\\* &lt;b&gt;"),
        ("Here", lambda _: "https://example.com", "Here"),
    ],
)
def test_markup_is_valid_at_its_new_position(source, model, expected):
    assert run_stub(source, "markdown", model).text == expected


@given(st.lists(st.sampled_from([*"*_`[]()<>|~$#!\\&-+=. a1", "<b>", "&lt;", "```", "](x)"]), min_size=1).map("".join))
def test_model_output_stays_text(output):
    template = "{0}\n\n# {0}\n\n| {0} |\n|---|\n\n- {0}\n"
    document = run_stub(template.format("word"), "markdown", lambda _: output)
    expected = "word" if document.untranslated else html.escape(output.strip())
    assert render_html(document.text) == render_html(template.format("word")).replace("word", expected)


@pytest.mark.parametrize("name", ["README.md", "docs/data.md", "docs/python.md"])
def test_identity_model_reproduces_the_project_documentation(name):
    source = (Path(__file__).parents[2] / name).read_text()
    document = run_stub(source, "markdown", str)
    assert document.segment_count > 20
    assert (render_html(document.text), document.untranslated) == (render_html(source), [])


def test_heading_that_a_link_targets_retains_its_anchor():
    source = "[a](#the-api) [b](#end-1) [c](#same)\n\n## The `api`\n\n# End\n\nEnd\n===\n\n# Same\n"
    expected = source.replace("The `api`", 'Die `api`<a id="the-api"></a>').replace("End", "Ende")
    text = run_stub(source, "markdown", lambda text: text.replace("The", "Die").replace("End", "Ende")).text
    assert text == expected.replace("Ende\n=", 'Ende<a id="end-1"></a>\n=')


@pytest.mark.parametrize("source", ["A {% dog\n", "!!! note A Dog\n", "\\begin{align}\ndog\n", "> <p>a dog\n> </p>\n"])
def test_content_that_is_not_understood_is_untouched_and_reported(source):
    document = run_stub(source, "markdown")
    assert (document.text, len(document.untranslated)) == (source, 1)
