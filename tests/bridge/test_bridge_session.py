"""Living with an embedded R: broken set-ups, quiet, shared state, threads and workers."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ficpy_r_bridge import RError, RUnavailableError, glm_fit, glmnet_path, status
from ficpy_r_bridge._installation import bundled_cpp_runtime, rpy2_requirement
from ficpy_r_bridge._session import call_r

REPORT_FAILURE = """
import ficpy_r_bridge as bridge
try:
    bridge.glm_fit([[1], [1], [1]], [1, 2, 6])
except bridge.RUnavailableError as error:
    assert str(error) == bridge.status().problem()
    print(error)
"""


def test_importing_loads_neither_r_nor_ficpy(run_python):
    code = "import sys, ficpy_r_bridge; print({'rpy2', 'ficpy'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"


def test_missing_r_is_an_error_with_the_cure(run_python, tmp_path):
    done = run_python(REPORT_FAILURE, R_HOME=None, PATH=str(tmp_path))
    assert done.stdout.startswith("R was not found. Install R")


def test_a_wrong_r_home_is_an_error_with_the_cure(run_python, tmp_path):
    done = run_python(REPORT_FAILURE, R_HOME=str(tmp_path))
    assert f"R_HOME is {tmp_path}, which holds no working R. Unset R_HOME" in done.stdout


@pytest.mark.parametrize(
    ("r_version", "expected"),
    [("4.2.2", "rpy2<3.6"), ("4.4.3", "rpy2<3.6"), ("4.5.0", "rpy2>=3.6"), ("4.10.0", "rpy2>=3.6")],
)
def test_the_rpy2_release_fits_r(r_version, expected):
    assert rpy2_requirement(r_version) == expected


@pytest.mark.r
def test_a_new_rpy2_with_an_old_r_is_an_error_with_the_cure(run_python, tmp_path):
    if rpy2_requirement(status()["R"].version) != "rpy2<3.6":
        pytest.skip("needs an R before 4.5")
    (tmp_path / "rpy2-3.6.4.dist-info").mkdir()
    (tmp_path / "rpy2-3.6.4.dist-info" / "METADATA").write_text("Name: rpy2\nVersion: 3.6.4\n")
    done = run_python(REPORT_FAILURE)
    assert "rpy2 3.6.4 needs R 4.5 or later" in done.stdout
    assert 'pip install "rpy2<3.6"' in done.stdout


@pytest.mark.r
def test_an_r_that_dies_on_starting_does_not_take_python_with_it(run_python, tmp_path):
    (tmp_path / "rpy2").mkdir()
    (tmp_path / "rpy2" / "__init__.py").write_text("import os; os._exit(70)")
    done = run_python(REPORT_FAILURE)
    assert "(exit status 70). Rebuild it for this R" in done.stdout


@pytest.mark.r
def test_a_conda_r_starts_or_names_the_runtime_to_preload(run_python):
    runtime = bundled_cpp_runtime(status().r_home)
    if runtime is None:
        pytest.skip("needs an R from conda on Linux")
    complaint = run_python(REPORT_FAILURE, LD_PRELOAD=None).stdout
    assert complaint == "" or f"export LD_PRELOAD={runtime}" in complaint
    assert run_python(REPORT_FAILURE, LD_PRELOAD=str(runtime)).stdout == ""


@pytest.mark.r("glmnet")
def test_status_agrees_with_the_running_r(r_eval):
    found = status()
    versions = r_eval('c(format(getRversion()), packageDescription("glmnet")$Version)')
    assert [found["R"].version, found["glmnet"].version] == versions
    assert found.problem("glmnet") is None
    for name in ("SIS", "ncvreg", "fic"):
        installed = r_eval("nzchar(system.file(package = name))", name=name)[0]
        assert (found[name].cure is None) == installed
        assert installed or f'install.packages("{name}")' in repr(found)


@pytest.mark.r
def test_a_missing_package_is_an_error_with_the_cure():
    with pytest.raises(RUnavailableError, match=r'install.packages\("absentpackage"\)'):
        call_r("glm_summary", "absentpackage")


@pytest.mark.r("glmnet")
def test_the_first_call_prints_and_warns_nothing(run_python):
    done = run_python(
        "import warnings, ficpy_r_bridge as bridge\n"
        "warnings.simplefilter('error')\n"
        "bridge.glmnet_path([[1, 0], [2, 1], [4, 1]], [1, 2, 6], lambdas=[0.1])\n"
    )
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.r("glmnet")
def test_the_session_is_left_as_found_even_after_an_error(r_eval):
    x = np.random.default_rng(0).normal(size=(20, 3))
    glmnet_path(x, x[:, 0])  # A package may define options of its own as it loads.
    describe = (
        "c(deparse(options()), .Random.seed, RNGkind(), search(), ls(globalenv()), sink.number())"
    )
    r_eval("set.seed(2); 0")
    before = r_eval(describe)
    glmnet_path(x, x[:, 0], folds=np.arange(20) % 2)
    with pytest.raises(RError):
        glmnet_path(x, np.ones(20))
    assert r_eval(describe) == before


@pytest.mark.r
def test_the_users_workspace_cannot_change_a_result(r_eval):
    r_eval('assign("lm", function(...) stop("masked"), envir = globalenv()); 0')
    try:
        assert_allclose(glm_fit(np.ones((3, 1)), [1, 2, 6]).coef, [3])
    finally:
        r_eval('rm("lm", envir = globalenv()); 0')


@pytest.mark.r
def test_threads_get_their_own_answers():
    rng = np.random.default_rng(1)
    x, ys = rng.normal(size=(200, 4)), rng.normal(size=(200, 100))
    with ThreadPoolExecutor(4) as pool:
        coefs = list(pool.map(lambda y: glm_fit(x, y).coef, ys.T))
    assert_allclose(np.transpose(coefs), np.linalg.lstsq(x, ys)[0], atol=1e-12)


WORKERS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import ficpy_r_bridge as bridge

def mean(last):
    try:
        return round(bridge.glm_fit([[1], [1], [1]], [1, 2, last]).coef.item())
    except bridge.RUnavailableError as error:
        return error

if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        print(*pool.map(mean, [3, 6]))
    with ProcessPoolExecutor(1, multiprocessing.get_context("{method}")) as pool:
        print(pool.submit(mean, 9).result())
    print(mean(12))
"""


@pytest.mark.r
@pytest.mark.parametrize(("method", "answer"), [("spawn", "4"), ("fork", 'get_context("spawn")')])
def test_workers_after_two_threads_have_started_r(run_python, method, answer):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    threads, worker, parent = run_python(WORKERS.format(method=method)).stdout.splitlines()
    assert (threads, parent) == ("2 3", "5")
    assert answer in worker
