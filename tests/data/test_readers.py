import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from contextlib import suppress
from itertools import product
from xml.sax.saxutils import escape

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnmt_tf import UserError
from gnmt_tf.data.corpus import Corpus, CorpusFile
from gnmt_tf.text.normalization import normalize

PAIRS = [("Hello, you; hi.", "Grüße aus Köln."), ('"Yes', 'Ja," sagte er.'), ('"Stop!"', '"Halt!"'), ("a < b", "x & y")]


def format_tsv(pairs):
    return "".join(f"{source}\t{target}\n" for source, target in [("en", "de"), *pairs])


def format_csv(pairs, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([("en", "de"), *pairs])
    return text.getvalue()


def format_json_lines(pairs):
    return "".join(json.dumps({"translation": {"en": en, "de": de}}, ensure_ascii=False) + "\n" for en, de in pairs)


def format_json_array(pairs):
    return json.dumps([{"en": en, "de": de} for en, de in pairs], ensure_ascii=False, indent=1)


def build_tmx(*units, prologue=""):
    body = "\n".join(
        "<tu>" + "".join(f'<tuv xml:lang="{name}"><seg>{text}</seg></tuv>' for name, text in unit.items()) + "</tu>"
        for unit in units
    )
    return f'{prologue}<tmx version="1.4"><header srclang="en"/><body>\n{body}\n</body></tmx>\n'


def format_tmx(pairs):
    return build_tmx(*({"de": escape(de), "en": escape(en)} for en, de in pairs))


WRITERS = {
    "tsv": format_tsv,
    "csv": format_csv,
    "jsonl": format_json_lines,
    "json": format_json_array,
    "tmx": format_tmx,
}
SERIALIZATIONS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "cr, no final newline": lambda text: text.rstrip().replace("\n", "\r").encode(),
    "utf-16le": lambda text: f"\ufeff{text}".encode("utf-16le"),
    "utf-16be": lambda text: f"\ufeff{text}".encode("utf-16be"),
    "no final newline": lambda text: text.rstrip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "line separator": lambda text: text.replace("aus ", "aus\u2028").encode(),
    "stray cr": lambda text: text.replace("aus ", "aus\r").encode(),
}


@pytest.fixture(scope="module")
def read_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")

    def read_file(suffix, content, languages=None, encoding=None):
        path = directory / f"pairs.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Corpus(files=[CorpusFile(path, languages)], encoding=encoding))

    return read_file


@pytest.mark.parametrize(
    ("suffix", "serialization"),
    # An unescaped CR in a string is invalid JSON. Only the JSON Lines parser tolerates it.
    [case for case in product(WRITERS, SERIALIZATIONS) if case != ("json", "stray cr")],
)
def test_pairs_are_invariant_to_serialization(read_file, suffix, serialization):
    assert read_file(suffix, SERIALIZATIONS[serialization](WRITERS[suffix](PAIRS))) == PAIRS


@pytest.mark.parametrize("suffix", WRITERS)
def test_compressed_file_is_decompressed(read_file, suffix):
    for compression, library in {"gz": gzip, "bz2": bz2, "XZ": lzma}.items():
        assert read_file(f"{suffix.upper()}.{compression}", library.compress(WRITERS[suffix](PAIRS).encode())) == PAIRS


@pytest.mark.parametrize("suffix", WRITERS)
def test_legacy_encoding_requires_encoding_argument(read_file, suffix):
    text = WRITERS[suffix](PAIRS)
    line_number = text[: text.index("ü")].count("\n") + 1
    with pytest.raises(UserError, match=rf"pairs.{suffix}, line {line_number}, .*--encoding"):
        read_file(suffix, text.encode("cp1252"))
    assert read_file(suffix, text.encode("cp1252"), encoding="latin-1") == PAIRS
    assert read_file(suffix, text.encode("utf-16"), encoding="latin-1") == PAIRS


@pytest.mark.parametrize("suffix", WRITERS)
def test_languages_select_direction(read_file, suffix):
    assert read_file(suffix, WRITERS[suffix](PAIRS), ("DE", "en")) == [(de, en) for en, de in PAIRS]
    with pytest.raises(UserError, match=r"fr\. Available: (.*en.*de|de, en)"):
        read_file(suffix, WRITERS[suffix](PAIRS), ("en", "fr"))


texts = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from("\",;' <&\\"), max_size=12)


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(texts.map("a{}".format), texts.map("{}b".format)), min_size=1, max_size=5))
def test_pairs_round_trip(read_file, suffix, pairs):
    assert read_file(suffix, WRITERS[suffix](pairs)) == [
        (normalize(source), normalize(target)) for source, target in pairs
    ]


corruptions = st.binary(max_size=3) | st.sampled_from([b'"', b"\t", b"\n", b",", b"<", b"&x;", b"{", b"[", b"\\ud800"])


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 9), corruptions), min_size=1, max_size=4))
def test_corrupt_file_yields_normalized_text_or_user_error(read_file, suffix, edits):
    content = bytearray(WRITERS[suffix](PAIRS).encode())
    for offset, length, replacement in edits:
        start = offset % len(content)
        content[start : start + length] = replacement
    with suppress(UserError):
        for pair in read_file(suffix, bytes(content)):
            assert [normalize(side.encode().decode()) for side in pair] == list(pair)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", format_csv(PAIRS, delimiter=";")),
        ("csv", "sep=;\n" + format_csv(PAIRS, delimiter=";")),
        ("csv", "Our memory,\n,\n" + format_csv(PAIRS)),
        ("csv", format_csv(PAIRS).replace("Grüße aus Köln.", '"Grüße\naus Köln."')),
        ("csv", format_csv(PAIRS).removeprefix("en,de\n")),
        ("csv", "".join(f"{n or ''},{line},\n" for n, line in enumerate(format_csv(PAIRS).splitlines()))),
        ("tsv", format_csv(PAIRS, delimiter="\t")),
        ("tsv", format_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL)),
        ("tsv", format_tsv(PAIRS).replace("en\tde", "English\tGerman")),
        ("txt", format_tsv(PAIRS).removeprefix("en\tde\n")),
        ("tsv", "target\tnote\tsource\n" + "".join(f"{de}\tfine\t{en}\n" for en, de in PAIRS)),
        ("csv", "Glossary, version 2\n" + format_csv(PAIRS)),
        ("csv", "Glossary, version 2\n" + format_csv(PAIRS, delimiter=";")),
        ("csv", format_csv(PAIRS).replace("\n", ",\n").replace("en,de,", "en,de")),
        ("csv", format_csv(PAIRS).replace("en,de", "en,de,note")),
        ("csv", format_csv(PAIRS[:2]) + format_csv(PAIRS[2:])),
        (
            "csv",
            "".join(f"{n or 'Nr'},{row}\n" for n, row in enumerate(format_csv(PAIRS).splitlines())).replace(
                "en,de", "Frage,Antwort"
            ),
        ),
        ("tsv", format_tsv(PAIRS).replace("Köln.", "Köln.\t")),
        ("tsv", format_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL).partition("\n")[2]),
        ("tsv", "id\ten\tde\treviewer\n" + "".join(f"key\t{en}\t{de}\tAnn\n" for en, de in PAIRS)),
        ("json", json.dumps([["en", "de"], *PAIRS])),
        ("json", json.dumps({"tags": ["a"], "data": [{"translation": {"en": en, "de": de}} for en, de in PAIRS]})),
        ("json", "".join(json.dumps({"id": "x", "tgt": de, "src": en}) + "\n\n" for en, de in PAIRS)),
    ],
)
def test_layout_is_detected(read_file, suffix, content):
    assert read_file(suffix, content) == PAIRS


def test_columns_are_selected_by_number(read_file):
    assert read_file("tsv", "Go.\tGeh.\tby Ann\nHi.\tHallo.\t\n", ("2", "1")) == [("Geh.", "Go."), ("Hallo.", "Hi.")]
    assert read_file("tsv", format_tsv(PAIRS), ("1", "2")) == PAIRS


def test_missing_field_yields_empty_side(read_file):
    lines = '{"en": null, "de": "Ja."}\n{"en": "No.", "de": "Nein."}\n{"en": "So."}\n'
    assert read_file("jsonl", lines) == [("", "Ja."), ("No.", "Nein."), ("So.", "")]


def test_language_code_matches_regional_variants(read_file):
    memory = build_tmx({"en-US": "color", "de_DE": "Farbe"}, {"EN-gb": "lift", "de": "Aufzug", "fr": "ascenseur"})
    assert read_file("tmx", memory, ("en", "de")) == [("color", "Farbe"), ("lift", "Aufzug")]


def test_tmx_formatting_codes_are_removed(read_file):
    bold = 'A <bpt i="1">&lt;a title="<sub>tip</sub>"></bpt>b<hi>i<!-- note -->g</hi><ept i="1">&lt;/a></ept> cat'
    line_breaks = '<it pos="begin">{\\b </it>Eine<ph>&lt;br/></ph>große<ph type="lb"/><![CDATA[<Katze>]]>'
    assert read_file("tmx", build_tmx({"en": bold, "de": line_breaks})) == [("A big cat", "Eine große <Katze>")]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("tsv", "Go.\tGeh.\tby Ann\n", r"Available: 1 \(Go.\), 2 \(Geh.\), 3 \(by Ann\)\. .*--languages"),
        ("tsv", "a\tb\nc\td\te\n", "line 2, has 3 columns"),
        ("tsv", "a\tb\n\nc\n", "line 3, has 1 column,"),
        ("tsv", "a,b\n", "line 1, has one column"),
        ("tsv", "", "contains no text"),
        ("csv", 'a,b\n"c,d\ne,f\n', "line 2, is not valid CSV"),
        ("jsonl", '{"en": "a", "de": "b", "fr": "c"}', "Available: en, de, fr"),
        ("jsonl", '{"en": "a", "de": "b"}\n' * 1000 + '{"en": "a", "fr": "c"}', "Available: en, de, fr"),
        ("jsonl", '{"en": "a", "de": "b"}\n{"en": ', "line 2, cannot be parsed"),
        ("jsonl", '{"en": "\\ud83d", "de": "b"}', "surrogate"),
        ("jsonl", '{"a":' * 100 + '"b"' + "}" * 100, "nested more than 64 levels"),
        ("jsonl", "[" * 100_000, "nested more than 64 levels"),
        ("tmx", build_tmx({"en": "a", "de": "b", "fr": "c"}), "Available: en, de, fr"),
        ("tmx", format_tmx(PAIRS)[:-20], "cannot be parsed as XML"),
        ("tmx", build_tmx({"en": "<hi>" * 300 + "</hi>" * 300, "de": "b"}), "depth"),
        ("xml", "<xliff><header/></xliff>", "not TMX"),
        ("docx", "PK", "export it as TSV"),
        ("xlsx", "PK", "cannot be read as a workbook"),
        ("csv", "1,5 kg;1,5 kg\n2,5 m;2,5 m\n", "ambiguous: ',' and ';'.* sep=;"),
        ("csv", "a, b;c\nd, e;f;g\nh, i;j\n", "line 2, has 3 columns"),
        ("tsv", 'a\t"b\nc\nd\te\n', "line 2, has 1 column,"),
        ("json", '[{"en": "a", "de": "b"}, {"en": }]', "item 2, cannot be parsed"),
        ("json", '[{"en": "a", "de": "b"}', "item 2, cannot be parsed"),
        ("json", '[{"en": "a", "de": "b"}, "c"]', "item 2, .* type differs"),
        ("json", '{"train": [{"en": "a", "de": "b"}], "test": [{"en": "c", "de": "d"}]}', "more than one array"),
        ("json", "[" * 100_000, "nested more than 64 levels"),
        ("json", "[]", "no array of records"),
        ("jsonl", '[{"en": "a", "de": "b"}]', "needs the suffix .json"),
        ("jsonl", '{"id": "doc1", "en": "a"}', "exactly two languages"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_names_cause(read_file, suffix, content, message):
    with pytest.raises(UserError, match=message):
        read_file(suffix, content)


def test_ambiguous_language_error_lists_candidates(read_file):
    with pytest.raises(UserError, match=r"more than one match for en\. Available: en-us, en-gb, de"):
        read_file("tmx", build_tmx({"en-US": "a", "en-GB": "b", "de": "c"}), ("en", "de"))


def test_xml_entities_and_dtds_are_not_loaded(read_file, tmp_path):
    (tmp_path / "other.dtd").write_text('<!ENTITY x "from another file">')
    (tmp_path / "invalid.dtd").write_text("<!not a DTD")
    valid_uri, invalid_uri = (tmp_path / "other.dtd").as_uri(), (tmp_path / "invalid.dtd").as_uri()
    for doctype in ['[<!ENTITY x "text">]', f'[<!ENTITY x SYSTEM "{valid_uri}">]', f'SYSTEM "{valid_uri}"']:
        with pytest.raises(UserError, match=r"(?i)entit"):
            read_file("tmx", build_tmx({"en": "&x;", "de": "b"}, prologue=f"<!DOCTYPE tmx {doctype}>"))
    assert read_file("tmx", build_tmx({"en": "a", "de": "b"}, prologue=f'<!DOCTYPE tmx SYSTEM "{invalid_uri}">')) == [
        ("a", "b")
    ]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("Hindi", "hi"),
        ("हिन्दी", "hi"),
        ("Deutsch", "de"),
        ("allemand", "de"),
        ("日本語", "ja"),
        ("Tiếng Việt", "vi"),
        ("Lao", "lo"),
        ("toba_batak", "bbc"),
        ("deu_Latn", "de"),
        ("text_de", "de"),
        ("German translation", "de"),
        ("Target (German)", "de"),
        ("Portuguese (Brazil)", "pt-BR"),
        ("Simplified Chinese", "zh"),
    ],
)
def test_language_names_are_headers_and_match_codes(read_file, name, code):
    table = f"English\t{name}\nYes.\tJa.\n"
    assert read_file("tsv", table) == read_file("tsv", table, ("1", "2")) == [("Yes.", "Ja.")]
    assert read_file("tsv", table, (code, "en")) == [("Ja.", "Yes.")]


def test_requested_language_name_matches_code(read_file):
    for suffix, format_pairs in WRITERS.items():
        assert read_file(suffix, format_pairs(PAIRS), ("English", "Deutsch")) == PAIRS


@pytest.mark.parametrize(
    "pair",
    [
        ("yes", "ja"),
        ("No", "Ne"),
        ("dog", "pes"),
        ("English", "Englisch"),
        ("Text", "Text"),
        ("German is hard", "French too"),
    ],
)
def test_first_row_that_resembles_language_names_is_a_pair(read_file, pair):
    assert read_file("tsv", "\t".join(pair)) == [pair]


def test_language_code_does_not_match_numeric_column(read_file):
    assert read_file("csv", "No,English,Norwegian\n1,Yes.,Ja.\n", ("en", "no")) == [("Yes.", "Ja.")]


@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("csv", ";"), ("tsv", "\t")])
@pytest.mark.parametrize(
    "columns", ["en de", "en de note", "note en de", "id en de note", "en note de", "en de note url"]
)
def test_stray_delimiter_is_rejected_with_line_number(read_file, columns, suffix, delimiter, has_header):
    names = columns.split()
    languages = ("en", "de") if has_header else (str(names.index("en") + 1), str(names.index("de") + 1))
    for row_index in range(3):
        records = [{"en": "No.", "de": "Nein.", "id": "7"}] * 3
        records[row_index] = {"en": f"Yes{delimiter} please.", "de": "Ja bitte.", "id": "8"}
        rows = [names] * has_header + [[record.get(name, "") for name in names] for record in records]
        with pytest.raises(UserError, match=f"line {row_index + has_header + 1}, has {len(names) + 1} columns"):
            read_file(suffix, "".join(delimiter.join(row) + "\n" for row in rows), languages)


@pytest.mark.parametrize(
    "content",
    [
        "en,de,note\nYes, please.,Ja bitte.,\n",
        "en,de,note\nNo.,Nein.\nYes, please.,Ja bitte.\n",
        "en,de\nNo.,Nein.\nYes, please.,\n",
    ],
)
def test_stray_delimiter_before_empty_or_omitted_cell_is_rejected(read_file, content):
    with pytest.raises(UserError, match="columns, but line 1 has"):
        read_file("csv", content, ("en", "de"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Good.;Ja, gut.\nHere.;Ja, hier.\n", [("Good.", "Ja, gut."), ("Here.", "Ja, hier.")]),
        ("a; b,c\nd; e,f\n", [("a; b", "c"), ("d; e", "f")]),
        ("a,b\tc\nd,e\tf\n", [("a,b", "c"), ("d,e", "f")]),
        ("sep=;\n1,5 kg;1.5 kg\n", [("1,5 kg", "1.5 kg")]),
    ],
)
def test_delimiter_is_distinguished_from_punctuation(read_file, content, expected):
    assert read_file("csv", content) == expected


@pytest.mark.parametrize("suffix", ["tsv", "csv"])
@pytest.mark.parametrize("terminator", ["\n", "\r\n"])
def test_quoted_cells_contain_line_breaks(read_file, suffix, terminator):
    pairs = [("Where?", "Wo ist\nes?"), ("a\n\nb\n", 'c "d"\ne'), ("f\ng", "h"), ("Yes.", "Ja.")]
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if suffix == "tsv" else ",", lineterminator=terminator).writerows(pairs)
    expected = [("Where?", "Wo ist es?"), ("a b", 'c "d" e'), ("f g", "h"), ("Yes.", "Ja.")]
    assert read_file(suffix, text.getvalue()) == expected


def test_tsv_quotation_across_valid_rows_is_literal(read_file):
    assert read_file("tsv", 'He said:\t"Komm.\nGo."\tGeh.\n') == [("He said:", '"Komm.'), ('Go."', "Geh.")]


@pytest.mark.parametrize(
    "record",
    [
        {"id": "1", "translation": {"en": "Yes.", "de": "Ja."}},
        {"id": "greeting", "en": "Yes.", "de": "Ja."},
        {"_id": "a1", "en": "Yes.", "de": "Ja.", "url": "x", "source": "news", "reviewer": "Ann"},
        {"uuid": "a1", "question": "Yes.", "answer": "Ja.", "meta": {"origin": "web"}},
        {"source_lang": "en", "target_lang": "de", "text": "Yes.", "translation": "Ja."},
        {"en": "Yes.", "id": "Ja."},
        {"id": "1", "translation": {"en": "Yes.", "id": "Ja."}},
    ],
)
def test_metadata_keys_are_not_languages(read_file, record):
    assert read_file("jsonl", json.dumps(record)) == read_file("json", json.dumps([record])) == [("Yes.", "Ja.")]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('<ph x="1">{0}</ph>', "{0}"),
        ("<ph>%1$s</ph>", "%1$s"),
        ("<ut>{{name}}</ut>", "{{name}}"),
        ("<ph>&amp;amp;</ph>", "&"),
        ('<ph x="2"/>', "{2}"),
        ('<ph>&lt;xliff:g id="n">%d&lt;/xliff:g></ph>', "%d"),
        ('<ph>&lt;mq:rxt displaytext="n" val="{n}" /></ph>', "{n}"),
        ('<ph>&lt;img alt="<sub>A cat</sub>"/></ph>', ""),
        ('<ph type="image"/>', ""),
        ("<ut>{\\b </ut>c<ut>}</ut>", "c"),
    ],
)
def test_tmx_placeholders_are_retained(read_file, code, expected):
    assert read_file("tmx", build_tmx({"en": f"a{code}b", "de": "c"})) == [(f"a{expected}b", "c")]


def test_dropped_tmx_variants_are_logged_once(tmp_path, capsys):
    path = tmp_path / "memory.tmx"
    path.write_text(build_tmx({"en": "car", "de": "Auto", "DE": "Wagen", "fr": "auto", "FR": "voiture"}))
    corpus = Corpus(files=[CorpusFile(path, ("en", "de"))])
    assert list(corpus) == list(corpus) == [("car", "Auto")]
    assert capsys.readouterr().err == f"Skipped in {path}: additional variants of a language within a unit: 1.\n"


@pytest.mark.parametrize(("header_language", "unit_language"), [("*all*", "en"), ("*all*", "EN-us"), ("de", "en")])
def test_tmx_unit_srclang_overrides_header(read_file, header_language, unit_language):
    memory = format_tmx(PAIRS).replace('srclang="en"', f'srclang="{header_language}"')
    assert read_file("tmx", memory.replace("<tu>", f'<tu srclang="{unit_language}">')) == PAIRS


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()  # its default sheet stays empty
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def test_workbook_title_rows_offset_and_numeric_cells(read_file):
    rows = [
        ["Glossary"],
        [],
        [None, "English", "German"],
        [None, "twelve", 12],
        [None, 0.1, "ein Zehntel"],
        [None, "a\nb"],
    ]
    expected = [("twelve", "12"), ("0.1", "ein Zehntel"), ("a b", "")]
    content = build_workbook(terms=rows)
    assert read_file("xlsx", content) == read_file("xlsx", content, ("2", "3")) == expected


def test_workbook_sheets_with_the_language_pair_are_concatenated(read_file, capsys):
    content = build_workbook(
        notes=[["Author", "Ann"]],
        first=[["en", "de"], *PAIRS[:2]],
        second=[["English", "German"], *PAIRS[2:]],
        hidden=[["en", "de"], ["old", "alt"]],
    )
    assert read_file("xlsx", content) == PAIRS
    assert "hidden sheet 'hidden': 1; rows of sheet 'notes': 1." in capsys.readouterr().err


def test_workbook_sheets_of_different_languages_are_not_mixed(read_file):
    content = build_workbook(
        german=[["en", "de"], ["Yes.", "Ja."]],
        french=[["en", "fr"], ["Yes.", "Oui."]],
        reverse=[["de", "en"], ["Nein.", "No."]],
    )
    for languages in None, ("1", "2"):
        with pytest.raises(UserError, match=r"en to de \(german\), en to fr \(french\)"):
            read_file("xlsx", content, languages)
    assert read_file("xlsx", content, ("en", "de")) == [("Yes.", "Ja."), ("No.", "Nein.")]


def test_several_headerless_sheets_require_column_numbers(read_file):
    content = build_workbook(first=PAIRS[:2], second=PAIRS[2:])
    with pytest.raises(UserError, match="--columns 1 2"):
        read_file("xlsx", content)
    assert read_file("xlsx", content, ("1", "2")) == PAIRS


def test_opendocument_spreadsheet_is_read(read_file):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{cell.format(escape(en))}{cell.format(escape(de))}</table:table-row>" for en, de in PAIRS
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{rows}</table:table></office:body>')
    assert read_file("ods", content.getvalue()) == PAIRS
