import gzip
import io
import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnmt_tf import UserError, read_pairs
from gnmt_tf.data.lines import read_lines
from gnmt_tf.formats.streams import BLOCK_BYTES, iter_line_batches
from gnmt_tf.limits import MAX_LINE_CHARACTERS

LINES = ["Grüße aus Köln.", "", "zwei Wörter"]
TEXT = "\n".join(LINES) + "\n"
SERIALIZATIONS = {
    "utf-8": TEXT.encode(),
    "utf-8 with BOM": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16be": f"\ufeff{TEXT}".encode("utf-16be"),
    "no final newline": TEXT.rstrip().encode(),
    "nfd": unicodedata.normalize("NFD", TEXT).encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "cr": TEXT.replace("\n", "\r").encode(),
    "cr, no final newline": TEXT.rstrip().replace("\n", "\r").encode(),
    **{f"{space!a} for spaces": TEXT.replace(" ", space).encode() for space in ["\u2028", "\f", "\r", "\x85", " \t"]},
}


# Parametrized by key: gzip output contains a timestamp, and xdist workers must collect identical test ids.
@pytest.mark.parametrize("serialization", SERIALIZATIONS)
def test_read_lines_is_invariant_to_serialization(tmp_path, serialization):
    (tmp_path / "text").write_bytes(SERIALIZATIONS[serialization])
    assert list(read_lines(tmp_path / "text")) == LINES


@pytest.mark.parametrize("terminator", ["\n", "\r\n"])
def test_decoding_error_reports_line_number(tmp_path, terminator):
    (tmp_path / "text").write_bytes(f"ASCII{terminator}Köln{terminator}".encode("latin-1"))
    with pytest.raises(UserError, match="text, line 2, is not UTF-8"):
        list(read_lines(tmp_path / "text"))


def test_truncated_archive_is_rejected(tmp_path):
    (tmp_path / "text.gz").write_bytes(gzip.compress(TEXT.encode())[:-9])
    with pytest.raises(UserError, match="Cannot read"):
        list(read_lines(tmp_path / "text.gz"))


def test_line_count_mismatch_reports_both_counts(tmp_path):
    (tmp_path / "a").write_text("1\n2\n3\n")
    (tmp_path / "b").write_text("1\n")
    with pytest.raises(UserError, match=r"a has 3 lines but .*b has 1\."):
        read_pairs(tmp_path / "a", tmp_path / "b")


def test_trailing_blank_lines_in_one_file_are_ignored(tmp_path):
    (tmp_path / "a").write_text("1\n\n \n")
    (tmp_path / "b").write_text("2\n")
    assert read_pairs(tmp_path / "a", tmp_path / "b") == [("1", "2")]


@pytest.mark.parametrize("encoding", ["shift_jis", "cp932", "utf-16le", "gb18030"])
def test_explicit_encoding_is_decoded(tmp_path, encoding):
    (tmp_path / "text").write_bytes("Line one\n日本語\n".encode(encoding))
    assert list(read_lines(tmp_path / "text", encoding)) == ["Line one", "日本語"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("one\ntwo\n".encode("utf-16") + b"\x00\xd8a\x00", None, "line 3, is not UTF-16"),
        (random.Random(0).randbytes(2000), None, "line 1, is not UTF-8 text"),
        *(
            (text.encode(encoding), None, "UTF-16 with no byte-order mark, pass --encoding")
            for text in ("Hi", "“The house is small.”\n", "Tür\n", "Маленький дом\n")
            for encoding in ("utf-16le", "utf-16be")
        ),
        (b"text", "klingon", "Unknown encoding 'klingon'"),
        (b"text", "hex", "Unknown encoding 'hex'"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_non_text_content_and_unknown_encoding_are_rejected(tmp_path, content, encoding, message):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(read_lines(tmp_path / "text", encoding))


def test_stray_nul_is_white_space(tmp_path):
    (tmp_path / "text").write_bytes(b"A\0house\0\n\0is small\0\0\0\0\0\0\0\0\0")
    assert list(read_lines(tmp_path / "text")) == ["A house", "is small"]


class ChunkedStream(io.BytesIO):
    def __init__(self, content, chunk_size):
        super().__init__(content)
        self.chunk_size = chunk_size

    def read1(self, size):
        return super().read1(self.chunk_size)


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", min_codepoint=7, exclude_characters="\n\ufeff"), max_size=9), max_size=9
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 20),
)
def test_line_batches_are_invariant_to_chunk_size(lines, encoding, chunk_size):
    stream = ChunkedStream("".join(f"{line}\n" for line in lines).encode(encoding), chunk_size)
    assert [line for batch in iter_line_batches(stream, "stream") for line in batch] == lines


def test_oversized_line_is_rejected_before_end_of_stream():
    stream = io.BytesIO(b"short\n" + b"a" * 2 * MAX_LINE_CHARACTERS)
    with pytest.raises(UserError, match="line 2, has more than 10,000,000 characters"):
        list(iter_line_batches(stream, "stream"))
    assert stream.tell() < 1.1 * MAX_LINE_CHARACTERS


def test_cr_terminated_stream_is_split_across_blocks():
    lines = [f"line {index}" for index in range(BLOCK_BYTES // 4)]
    stream = io.BytesIO("\r".join(lines).encode())
    assert [line for batch in iter_line_batches(stream, "stream") for line in batch] == lines


@pytest.mark.parametrize("line", ["first", "a", ""])
def test_first_line_is_yielded_without_reading_ahead(line):
    stream = ChunkedStream(f"{line}\nsecond\n".encode(), len(line) + 1)
    assert next(iter_line_batches(stream, "stream")) == [line]
    assert stream.tell() == len(line) + 1
