from paging import page_count


def test_a_page_that_is_not_full_counts():
    assert page_count(21, 10) == 3
