import pytest

from client.formats.param import Param
from client.formats.records import read_table
from client.formats.text import decode_text, iter_text_blocks

DECODERS = {
    "whole": lambda content: decode_text(content),
    "blocks": lambda content: "".join(iter_text_blocks(content)),
}


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("₹100\n😀\n", each) for each in ["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
        ("café\n5 €\n", "cp1252"),
        ("", "utf-8-sig"),
    ],
)
def test_text_is_decoded(monkeypatch, decoder, text, encoding):
    monkeypatch.setattr("client.formats.text.BLOCK_BYTES", 8)
    assert DECODERS[decoder](text.encode(encoding)) == text


def test_header_is_not_taken_for_zlib_signature():
    table = read_table(b"x^2,y\n1,2\n", "t", Param(kind="table", features=2, rows={}))
    assert (table.columns, table.rows()) == (["x^2", "y"], [(1, 2)])
