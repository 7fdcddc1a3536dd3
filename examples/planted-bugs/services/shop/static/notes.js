async function add(text) {
  const item = element("li", `${text} (saving)`);
  $("error").textContent = "";
  $("notes").append(item);
  try {
    await api("notes", { text });
    item.textContent = text;
  } catch (error) {
    item.remove();
    $("error").textContent = error.message;
  }
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  add($("text").value);
  $("text").value = "";
};

api("notes").then((notes) => {
  $("notes").append(...notes.map((text) => element("li", text)));
  $("add").disabled = false;
});
