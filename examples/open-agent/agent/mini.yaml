# Sized for a tiny model on a CPU: a short prompt, short answers, and no tool calls.
agent:
  agent_class: default # never asks for confirmation
  step_limit: 4
  system_template: |
    You work in a repository through a shell. Answer with exactly one command in a bash code block.
    When you are done, run `echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT`.
  instance_template: |
    {{ task }}

    Answer with one shell command, such as:

    ```bash
    ls
    ```
model:
  model_class: litellm_textbased
  action_regex: '```(?:bash|sh)\n(.*?)\n```'
  observation_template: "Exit status {{ output.returncode }}\n{{ output.output[:1000] }}"
  cost_tracking: ignore_errors # the gateway does the metering
  model_kwargs:
    max_tokens: 96
    temperature: 0
