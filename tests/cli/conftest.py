import pytest
from joblib.externals.loky import get_reusable_executor


@pytest.fixture
def stop_joblib_workers():
    """joblib reuses its workers, which would keep this test's directory and environment."""
    yield
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
