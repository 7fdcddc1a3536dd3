from stats import median


def test_an_even_count_gives_the_mean_of_the_middle_two():
    assert median([10, 40, 20, 30]) == 25
