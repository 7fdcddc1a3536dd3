const invoices = [];

function daysUntil(due) {
  const now = new Date();
  const today = Date.UTC(now.getFullYear(), now.getMonth(), now.getDate());
  return Math.round((Date.parse(due) - today) / 86400000);
}

function status(days) {
  if (days < 0) return "overdue";
  if (days === 0) return "due today";
  return days === 1 ? "due tomorrow" : `due in ${days} days`;
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  invoices.push({ customer: $("customer").value, due: $("due").value });
  invoices.sort((a, b) => a.due.localeCompare(b.due));
  const lines = invoices.map(({ customer, due }) => `${customer}: ${status(daysUntil(due))}`);
  $("invoices").replaceChildren(...lines.map((line) => element("li", line)));
  $("form").reset();
};
