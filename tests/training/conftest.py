import pytest


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch, request):
    """Curves and TensorBoard cost more than a small run does, so one test has them."""
    if request.node.name != "test_the_run_folder":
        monkeypatch.setattr("agents.training.trainer.draw_curves", lambda *_: None)
        monkeypatch.setattr("agents.training.run_folder.find_spec", lambda _: None)
