"""The tags of template engines. An HTML or Markdown parser receives the source with these masked."""

import re

_STOP = r"`|\n\n|</(?i:script|style)"  # a tag does not continue past these
_OPAQUE_BLOCKS = "highlight|codeblock|mermaid|katex|math|comment|schema|javascript|stylesheet|style"
# Statements end a segment. Expressions are placeholders.
STATEMENT = (
    rf"(?s:\{{%-?\s*+(?P<block>{_OPAQUE_BLOCKS})\b(?:(?!```|\{{%-?\s*+(?:{_OPAQUE_BLOCKS})\b).)*?"
    r"\{%-?\s*+end(?P=block)\s*+-?%\}"
    rf"|\{{\{{<\s*+(?P<shortcode>{_OPAQUE_BLOCKS})\b(?:(?!```|\{{\{{<\s*+(?:{_OPAQUE_BLOCKS})).)*?"
    r"/(?P=shortcode)\s*+>\}\}"
    rf"|\{{%(?:(?!\{{%|{_STOP}).)*?%\}}|\{{#(?:(?!\{{#|{_STOP}).)*?#\}}|\{{/\*(?:(?!\{{/|{_STOP}).)*?\*/\}}"
    rf"|\{{\{{[-~]?\s*+(?:[#/^!<%]|(?:else|end|if|range|with)\b)(?:(?!\{{\{{|{_STOP}).)*?\}}\}}"
    r"|\{[#/:](?:if|else|each|await|then|catch|key)\b[^{}\n]*+\})"
)
EXPRESSION = rf"(?s:(?<!\{{)\{{{{2,3}}+(?:(?!\{{\{{|{_STOP}).)*?\}}{{2,}}+|\$\{{[^{{}}\n`<]*+\}})"
EMBEDDED_CODE = r"(?s:<(?P<mark>[?%])(?:(?!<(?P=mark)).)*?(?P=mark)>)"  # PHP, ERB and JSP
_OPENING_BRACE = r"(?:&#0*123;|&#[xX]0*7[bB];|&lbrace;|&lcub;|\\\{)"
_CLOSING_BRACE = r"(?:&#0*125;|&#[xX]0*7[dD];|&rbrace;|&rcub;|\\\})"
_PERCENT_OR_DOLLAR = r"(?:&#0*3[67];|&#[xX]0*2[45];|&percnt;|&dollar;)"
# A tag that the author escaped would become live if it were decoded.
ESCAPED_TAG = (
    rf"(?:{_OPENING_BRACE}(?:{_OPENING_BRACE}|{_PERCENT_OR_DOLLAR}|[{{%#])|\{{(?:{_OPENING_BRACE}|{_PERCENT_OR_DOLLAR}))"
    rf".{{0,200}}?(?:{_CLOSING_BRACE}|\}})++|{_OPENING_BRACE}|{_CLOSING_BRACE}"
    rf"|{_PERCENT_OR_DOLLAR}\{{[^{{}}]*+\}}?|&lt;[?%].{{0,200}}?[?%]&gt;"
)
# A name between the delimiters of a mail merge, a build tool or Swift.
DELIMITED_NAME = r"(?P<sigil>%%|@@|##)\w[\w.-]*+(?P=sigil)|\*\|[\w:]++\|\*|[$\\]\([\w.]++\)"
BRACED_NAME = r"(?<!\w)[#@]?\{\$?[\w.]++\}"
# What prose does not have. It is searched in the source text that remains after a format's known codes are removed.
UNKNOWN_SYNTAX_PATTERN = re.compile(
    r"""(?x) \{ (?: [^\s'"’”»] | [^{}]{0,200}+ \} | \s*+ [\w.]++ \s*+ , | \s*+ $ )  # a brace that is not quoted
    | [\[<] % (?![\]>]) | (?<![\d\[<]) % [\]>] | \[ [\[(] | [\[<] [#@?!/] [a-zA-Z_] | \[_\d  # a bracket with a sigil
    | [\[(<] (?P<mark>[*+#=!~$?]) [^\[\]()<>\n]{3,200}? (?P=mark) [\])>]
    | \[ [a-z][\w-]*+ (?: = | ,_\d | [ ][\w-]++= ) | \];\(  # BBCode, a shortcode, Maketext, i18next's intervals
    | (?P<pair>\+\+|==|\$\$) [\w\\] .{0,200}? (?P=pair) | [$%]{2}\s | \\\( [^()]{0,200}? [\\^_=+] [^)]  # a formula
    | (?<![\w&]) (?: [@\#] [a-z]++ \( | @ (?:if|for|foreach|while|switch|unless) [ ]\( | \*\| )  # a directive
    | ^ \s*+ (?: @ (?:else|end[a-z]++|csrf|model|using|page|inject) | \#else | \#end ) \b
    | ^ (?: ::: | !!![ ] | \?\?\?[ ] ) [ {]*+ [a-zA-Z]  # an admonition of an unknown form
    """
)


def mask_matches(text: str, pattern: re.Pattern[str], *, counts_bytes: bool = False) -> str:
    """Replace each match with as many letters as it has characters, or else UTF-8 bytes."""
    return pattern.sub(lambda match: "x" * len(match[0].encode() if counts_bytes else match[0]), text)
