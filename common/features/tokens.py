"""Text to words, in any script."""

import polars as pl

# Scripts written without spaces give a token a character, as in multilingual BERT.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]\p{{M}}*|[\w--[{_UNSPACED}]]+"


def words(text: pl.Expr) -> pl.Expr:
    """Lower-case Unicode words. Combining marks, such as Hindi's vowels, stay with their letters."""
    return text.str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)
