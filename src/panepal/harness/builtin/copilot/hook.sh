# Most payloads name neither their event nor the transcript. A sub-agent has no folder of its own.
payload=$(cat)
id=$(printf %s "$payload" | grep -o '"sessionId":"[^"]*' | head -n 1 | cut -d '"' -f 4)
folder="${COPILOT_HOME:-$HOME/.copilot}/session-state/$id"
[ -d "$folder" ] || exit 0
quoted=$(printf %s "$folder" | sed 's/["\\]/\\&/g')
printf '{"event":"%s","transcript":"%s/events.jsonl","payload":%s}' "$1" "$quoted" "$payload" | sh "$(dirname "$0")/notify.sh"
