"""A loopback model that drafts rules and answers their questions, beside playing the agent."""

import json
import re


class Answering:
    """`decide` gets a question and the view, and gives an answer's word."""

    def __init__(self, upstream, decide=lambda question, view: "yes", draft=""):
        self.upstream, self.decide, self.draft = upstream, decide, draft
        self.questions, self.drafts = [], []
        self.status, self.stop_reason = 200, "end_turn"
        upstream.respond = self.respond

    def respond(self, handler, request):
        system, asked = system_and_question(json.loads(request.body or "{}"))
        if system.startswith("You get the instruction files"):
            self.drafts.append(asked)
            self.say(handler, self.draft)
        elif system.startswith("A coding agent was given a task"):
            self.questions.append(asked)
            self.say(handler, answer_to(asked, self.decide))
        else:
            self.upstream.play(handler, request)

    def say(self, handler, text):
        if self.status != 200:
            return handler.fail(self.status)
        message = {
            "type": "message",
            "content": [{"type": "text", "text": text}],
            "stop_reason": self.stop_reason,
            "usage": self.upstream.usage,
        }
        if "chat" in handler.path:
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            message = {
                "choices": [choice],
                "usage": {"prompt_tokens": 500, "completion_tokens": 50},
            }
        if handler.path.endswith(":generateContent"):
            message = {
                "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": 500, "candidatesTokenCount": 50},
            }
        return handler.reply(200, json.dumps(message).encode())


def system_and_question(body):
    if "systemInstruction" in body:
        parts = body["contents"][-1]["parts"]
        question = "".join(part.get("text", "") for part in parts)
        return body["systemInstruction"]["parts"][0]["text"], question
    *before, asked = body.get("messages") or [{}]
    return str(body.get("system") or (before and before[0]["content"])), asked.get("content")


def answer_to(content, decide):
    mark = re.match(r"<(\w+)>", content)[1]
    view, _, questions = content.partition(f"</{mark}>")
    answers = [
        {"question": int(number), "reason": "It shows.", "step": 1, "answer": decide(text, view)}
        for number, text in re.findall(r"(?m)^(\d+)\. (.*)", questions)
    ]
    return json.dumps({"answers": answers, "check": mark})
