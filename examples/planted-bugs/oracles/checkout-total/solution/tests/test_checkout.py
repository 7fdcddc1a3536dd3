TOTALS = [
    (1, 0, "", "$18.00"),
    (1, 0, "TEN", "$16.80"),
    (2, 1, "", "$50.00"),
    (2, 1, "TEN", "$45.00"),
]


def test_totals(page):
    page.goto("/checkout.html")
    for mugs, teapots, coupon, total in TOTALS:
        page.get_by_label("Mugs").fill(str(mugs))
        page.get_by_label("Teapots").fill(str(teapots))
        page.get_by_label("Coupon").fill(coupon)
        assert page.get_by_label("Total").inner_text() == total
