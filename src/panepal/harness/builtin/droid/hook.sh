# A sub-agent runs the same hook, and only its transcript tells it apart.
payload=$(cat)
echo '{"suppressOutput": true}'
transcript=$(printf %s "$payload" | grep -o '"transcript_path":"[^"]*' | head -n 1 | cut -d '"' -f 4)
head -n 1 "$transcript" 2>/dev/null | grep -q '"callingSessionId"' || printf %s "$payload" | sh "$(dirname "$0")/notify.sh"
