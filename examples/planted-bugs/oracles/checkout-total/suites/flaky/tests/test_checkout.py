"""It tries one basket, chosen by chance, so it meets each bug in about half of its runs."""

import random


def test_some_basket(page):
    mugs, teapots, coupon, total = random.choice([(1, 0, "TEN", "$16.80"), (2, 1, "", "$50.00")])
    page.goto("/checkout.html")
    page.get_by_label("Mugs").fill(str(mugs))
    page.get_by_label("Teapots").fill(str(teapots))
    page.get_by_label("Coupon").fill(coupon)
    page.wait_for_timeout(50)
    assert page.get_by_label("Total").inner_text() == total
