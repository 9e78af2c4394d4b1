import pytest

from benchmarks.teaching.replay import chat_server
from tests.teacher.topics import topic_of


@pytest.fixture
def chat():
    with chat_server(lambda text: topic_of(text) or "(unknown)") as server:
        yield server
