const MAX_VALUE = 50000;

$("form").onsubmit = async (event) => {
  event.preventDefault();
  $("price").value = "";
  const { postage, insurance } = await api("quote", {
    value: Math.min($("value").value * 100, MAX_VALUE),
    speed: $("speed").value,
    insured: $("insured").checked,
  });
  $("price").value = dollars(postage + insurance);
};
