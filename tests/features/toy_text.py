import json

WORDS = ["[UNK]", "rain", "goal", "vote"]


def write_tokenizer(folder):
    words = {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {word: row for row, word in enumerate(WORDS)}}
    parts = dict.fromkeys(("truncation", "padding", "normalizer", "post_processor", "decoder"))
    parts |= {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(parts))
