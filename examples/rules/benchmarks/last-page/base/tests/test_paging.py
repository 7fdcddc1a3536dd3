from paging import page_count


def test_full_pages():
    assert page_count(10, 5) == 2
