"""Wrap a text export as an MLflow model, with no pickle: python with_mlflow.py EXPORT OUTPUT

MLflow stores this file as the model's code, and the export and grod's source beside it.
"""

import sys
from pathlib import Path

import mlflow
import pandas as pd
import pyarrow as pa
from mlflow.types import ColSpec, Schema

import grod


class Router(mlflow.pyfunc.PythonModel):
    def load_context(self, context) -> None:
        self.model = grod.load(Path(context.artifacts["export"]))

    def predict(self, context, model_input: pd.DataFrame, params=None) -> pd.DataFrame:
        decided = self.model.decide_table(pa.table({"text": model_input["text"]}), column="text")
        # As objects, an unknown stays None and an integer label an integer.
        columns = decided.drop_columns("text").to_pydict()
        return pd.DataFrame(columns, index=model_input.index, dtype=object)


def main(export: str, output: str) -> None:
    mlflow.pyfunc.save_model(  # log_model takes the same arguments, with a name for the path.
        output,
        python_model=__file__,
        artifacts={"export": export},
        code_paths=[Path(grod.__file__).parent],
        pip_requirements=[f"-r {export}/requirements.txt", "pandas", "pyarrow"],
        # Not required, so that a null is one row's error and not the whole request's.
        signature=mlflow.models.ModelSignature(Schema([ColSpec("string", "text", required=False)])),
    )


mlflow.models.set_model(Router())

if __name__ == "__main__":
    main(*sys.argv[1:])
