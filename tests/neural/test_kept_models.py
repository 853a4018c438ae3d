import pytest

from tests.fixtures.answers import Fixture


@pytest.mark.parametrize("fixture", [kept for kept in Fixture.all() if kept.recipe.is_neural], ids=str)
def test_it_answers_as_it_did(fixture):
    fixture.assert_answers_as_recorded()
