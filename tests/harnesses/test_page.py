from harnesses import scorecard_page


def test_the_page_says_what_the_tests_check():
    advice = "docs/scorecard.md is stale. Run: PYTHONPATH=tests python -m harnesses.scorecard_page"
    assert scorecard_page.PAGE.read_text("utf-8") == scorecard_page.wanted_text(), advice
