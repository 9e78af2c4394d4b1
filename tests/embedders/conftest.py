import pytest

from tests import tiny
from tests.embedders.servers import bag_of_words, mock_endpoint


@pytest.fixture
def endpoint():
    with mock_endpoint() as server:
        yield server


@pytest.fixture(scope="session")
def static_backbone(tmp_path_factory):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding

    tokenizer = tiny._tokenizer(special=True).backend_tokenizer
    words = sorted(tokenizer.get_vocab(), key=tokenizer.token_to_id)
    table = StaticEmbedding(tokenizer, embedding_weights=bag_of_words(words).astype("float32"))
    prompt = {"prompts": {"ask": "please "}, "default_prompt_name": "ask"}
    folder = tmp_path_factory.mktemp("static")
    model = SentenceTransformer(modules=[table, Normalize()], device="cpu", **prompt)
    model.save(str(folder), create_model_card=False)
    return str(folder)
