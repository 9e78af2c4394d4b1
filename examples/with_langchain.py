"""A LangChain router: each known class has its own chain, and a language model takes the rest.

router = make_router(grod.load("router-int8"), {"refund": refund_chain}, chat_model)
router.invoke("I want my money back")
"""

from collections.abc import Mapping

from langchain_core.language_models import BaseChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import Runnable, RunnableLambda

import grod


def make_router(
    model: grod.Classifier, chains: Mapping[str, Runnable], chat_model: BaseChatModel
) -> Runnable:
    fallback = chat_model | StrOutputParser()

    def route(text: str) -> Runnable:
        """LangChain passes the text on to the chain that this returns."""
        [decision] = model.decide([text])
        if decision.error:
            raise ValueError(f"Cannot route this message: {decision.error}.")
        return chains.get(decision.label, fallback)  # An unknown text's label is None.

    return RunnableLambda(route)
