const $ = (id) => document.getElementById(id);
const dollars = (cents) => `$${(cents / 100).toFixed(2)}`;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

async function api(path, body) {
  const response = await fetch(`/api/${path}`, body && { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
