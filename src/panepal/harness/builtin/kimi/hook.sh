# The payload does not name the transcript.
payload=$(cat)
id=$(printf %s "$payload" | grep -o '"session_id":"[^"]*' | head -n 1 | cut -d '"' -f 4)
set -- "${KIMI_CODE_HOME:-$HOME/.kimi-code}"/sessions/*/"$id"
quoted=$(printf %s "$1" | sed 's/["\\]/\\&/g')
printf '{"transcript":"%s/agents/main/wire.jsonl","payload":%s}' "$quoted" "$payload" | sh "$(dirname "$0")/notify.sh"
