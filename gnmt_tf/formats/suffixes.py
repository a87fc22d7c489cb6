"""File name suffixes, and the document formats that they select."""

import re
from pathlib import Path
from typing import Literal, get_args

from gnmt_tf.errors import UserError

DocumentFormat = Literal["po", "xliff", "android", "strings", "xcstrings", "json", "srt", "vtt", "html", "markdown"]

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
_COPY_SUFFIXES = {".in", ".dist", ".example", ".sample", ".bak", ".orig"}  # the previous suffix is the format's
_DOCUMENT_SUFFIXES: dict[DocumentFormat, list[str]] = {
    "po": [".po", ".pot"],
    "xliff": [".xlf", ".xliff"],
    "android": [".xml"],
    "strings": [".strings"],
    "xcstrings": [".xcstrings"],
    "json": [".json", ".arb"],
    "srt": [".srt"],
    "vtt": [".vtt"],
    "html": [".html", ".htm", ".xhtml"],
    "markdown": [".md", ".markdown"],
}
# Any other suffix is plain text, because corpora have names such as `news.src` and `test.pl`.
_UNSUPPORTED_SUFFIXES = re.compile(
    r"""(?x) \. (?:
    ya?ml | toml | ini | cfg | conf | env | properties | ftl | lang | desktop | json[5cl] | ndjson | hjson | neon | hcl
    | resx | resw | resjson | rc | plist | stringsdict | xib | storyboard | xaml | xmb | xtb | ts | qm | g?mo | dtd | ui
    | tmx | tbx | (?:sdl|mq|m)xliff | xlf2 | csv | tsv | tab | psv | xls[xmb]? | ods | numbers | parquet | sql
    | mdx | mdown | mkdn? | rmd | qmd | ipynb | rst | adoc | asciidoc | tex | latex | bib | typ | texi | textile | wiki
    | pod | sgml | dita | docbook | svg | rss | atom | xslt? | rtf | docx? | odt | pptx? | odp | pdf | epub | idml
    | ass | ssa | sub | sbv | ttml | dfxp | smi | lrc | stl | ics | vcf | zip | tar | tgz | eml
    | php | vue | svelte | astro | [jt]sx | [mc]?js | s?css | erb | ejs | hbs | handlebars | mustache | liquid | twig
    | njk | jinja2? | j2 | haml | pug | jsp | aspx? | cshtml | razor | py | rb | java | kt | swift | dart | go | rs
    | lua | c | h | cpp | sh | bat | ps1 | kts | exs? | [hl]?eex | t(?:m?pl|emplate) | (?:go|[ps])html | mjml | slim
    | jade | vm | edn | ron | isl | nsh | wxl | opml | geojson | webmanifest | org | mdoc | mediawiki
    )"""
)


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix that identifies the format of `path`: `.tmx` for `memory.TMX.gz`."""
    return strip_compression_suffix(path).suffix.lower()


def detect_format(path: Path) -> DocumentFormat | None:
    """Return the document format of `path`, or None for plain text. Raises `UserError` for other formats."""
    suffix = get_format_suffix(path.with_suffix("") if path.suffix.lower() in _COPY_SUFFIXES else path)
    if _UNSUPPORTED_SUFFIXES.fullmatch(suffix):
        raise UserError(
            f"{path} has the unsupported format {suffix}. Convert it to one of: {', '.join(get_args(DocumentFormat))}. "
            "To translate it as plain lines, with its keys and syntax, pass --format text."
        )
    return next((name for name, suffixes in _DOCUMENT_SUFFIXES.items() if suffix in suffixes), None)
