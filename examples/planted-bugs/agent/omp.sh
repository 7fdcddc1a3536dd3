# Starts oh-my-pi as a command agent. It reads the prompt on standard input.
set -eu

# Only the gateway can be reached. `apiKey` names the variable that has its token.
mkdir -p ~/.omp/agent
cat >~/.omp/agent/models.yml <<END
providers:
  gateway:
    baseUrl: $OPENAI_BASE_URL
    apiKey: OPENAI_API_KEY
    api: openai-completions
    models:
      - id: "$ARMSLENGTH_MODEL"
        contextWindow: 65536
        maxTokens: 8192
END

export PATH=/opt/omp/node_modules/.bin:$PATH
exec omp --print --no-session --no-title --auto-approve --model "gateway/$ARMSLENGTH_MODEL"
