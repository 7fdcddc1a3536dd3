"""Writes a made-up person's apps in AppWorld's format. It runs where that package is installed."""

import json
import os

from appworld.apps import get_all_apps
from appworld.collections.api_docs import ApiDocCollection
from appworld.collections.models import ModelCollection

ADA = {"first_name": "Ada", "last_name": "Made", "email": "ada@example.com"}
account = {**ADA, "password": "secret", "verified": True}
ADA |= {"phone_number": "5550100000", "birthday": "1990-01-01", "sex": "female"}

os.makedirs("data/base_dbs")
models = ModelCollection.load("data/base_dbs", load_apps=get_all_apps(), create_db=True)
models.admin.MainUser.create(**ADA).save()
models.supervisor.Supervisor.create(**ADA).save()
models.supervisor.Task.create(supervisor_id=1, instruction="Answer.").save()
models.simple_note.User.create(**account).save()
os.makedirs("data/api_docs/standard")
for app, docs in ApiDocCollection.build().items():
    with open(f"data/api_docs/standard/{app}.json", "w") as file:
        json.dump({name: {**doc, "canary_string": ""} for name, doc in docs.items()}, file)
