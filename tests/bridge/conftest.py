import os
import subprocess
import sys

import numpy as np
import pytest

from ficpy_r_bridge import glm_fit


@pytest.fixture
def recorded_design(shared_data):
    """The predictors and the response of a recorded case."""

    def read(case):
        data = shared_data(case["data_file"])
        response, terms = case["formula"].split(" ~ ")
        x = data.drop(columns=response) if terms == "." else data[terms.split(" + ")]
        return x, data[response].to_numpy()

    return read


@pytest.fixture
def r_eval():
    """Evaluate R code beside the bridge, as a user of rpy2 would."""
    glm_fit(np.ones((3, 1)), [1, 2, 4])  # Starts R.
    from rpy2 import rinterface

    def evaluate(code, **values):
        scope = rinterface.baseenv["new.env"](parent=rinterface.globalenv)
        for name, value in values.items():
            text = isinstance(value, str)
            scope[name] = (
                rinterface.StrSexpVector([value])
                if text
                else rinterface.FloatSexpVector([float(number) for number in value])
            )
        return list(rinterface.baseenv["eval"](rinterface.parse(code), scope))

    return evaluate


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a new interpreter. An environment value of None unsets the variable."""

    def run(code, **environment):
        script = tmp_path / "script.py"
        script.write_text(code)
        merged = {name: value for name, value in (os.environ | environment).items() if value}
        done = subprocess.run(
            [sys.executable, script], env=merged, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
