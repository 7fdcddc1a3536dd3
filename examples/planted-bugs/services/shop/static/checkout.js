const DELIVERY = 600;
const FREE_FROM = 5000;

function total() {
  const goods = $("mugs").value * 1200 + $("teapots").value * 2600;
  const delivery = goods === 0 || goods >= FREE_FROM ? 0 : DELIVERY;
  const rate = $("coupon").value === "TEN" ? 0.1 : 0;
  const discount = Math.round((goods + delivery) * rate);
  return goods + delivery - discount;
}

$("form").oninput = () => ($("total").value = dollars(total()));
$("form").oninput();
