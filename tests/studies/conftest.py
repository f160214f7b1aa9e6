from tests.experiment.conftest import change_test_labels

__all__ = ["change_test_labels"]
