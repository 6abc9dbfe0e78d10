"""Real English that needs no download: the topics of Python's own documentation."""

import random
from pydoc_data.topics import topics


def paragraphs(count: int) -> list[str]:
    """Paragraphs of Python's language reference, shuffled."""
    found = {" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")}
    return random.Random(0).sample(sorted(text for text in found if len(text) > 60), count)


def tokens(repository: str, count: int) -> list[int]:
    """Running text, as the tokeniser of a model on the hub cuts it."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    return list(tokeniser.encode("\n\n".join(paragraphs(count // 10 + 1))).ids[:count])
