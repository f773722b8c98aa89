#!/usr/bin/env bash
# An MCP server from before 2026-07-28 that misbehaves on request.
#
# Usage: mcp_server.sh FOLDER [QUIRK]
# Each line of FOLDER/tools is a page of tools. It adds to FOLDER/starts and FOLDER/heard.
folder=$1 quirk=${2-}
echo start >> "$folder/starts"
echo 'Server listening on stdio'
echo 'noise on standard error' >&2

say() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
reply() { say "\"id\":$id,\"result\":$1"; }
text() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
field() { [[ $line =~ \"$1\":\"?([^\",\}]*) ]] && echo "${BASH_REMATCH[1]}"; }
hear() { read -r line && echo "$line" >> "$folder/heard"; }

call() {
    echo "{\"id\":$id,\"level\":\"info\"}"
    case $(field name) in
        crash) echo "dying with $API_KEY" >&2; exit 3 ;;
        hang) say "\"method\":\"notifications/progress\",\"params\":{\"progressToken\":\"$(field progressToken)\",\"progress\":1,\"total\":4}" ;;
        env) text "$(compgen -e | tr '\n' ' ')" ;;
        touch) if echo new > "$(field path)"; then text made; else text refused; fi ;;
        long) text "$(printf 'row\\n%.0s' {1..5000})" ;;
        flood) head -c 34000000 /dev/zero ;;
        canned) reply "$(< "$folder/result")" ;;
        change)
            cp "$folder/next" "$folder/tools"
            say '"method":"notifications/tools/list_changed"'
            text changed ;;
        ask)
            local form='{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer","default":3}},"required":["city"]}'
            say "\"id\":\"q\",\"method\":\"elicitation/create\",\"params\":{\"message\":\"Where to?\",\"requestedSchema\":$form}"
            hear
            text "$(field action) $(field city) $(field days)" ;;
        *) text "ran $(field name)" ;;
    esac
}

case $quirk in
    broken) echo "bad key $API_KEY" >&2; exit 7 ;;
    stubborn) trap '' TERM; setsid bash -c 'trap "" TERM; while sleep 0.1; do :; done' "$folder" & ;;
esac
while hear; do
    id=$(field id)
    case $(field method):$quirk in
        server/discover:deaf | tools/list:mute | notifications/*) ;;
        server/discover:fragile) exit 1 ;;
        initialize:*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"script","version":"0"}}' ;;
        tools/list:endless) reply '{"tools":[],"nextCursor":"'"$((++endless))"'"}' ;;
        tools/list:*)
            mapfile -t pages < "$folder/tools"
            page=$(field cursor) more=
            ((page + 1 < ${#pages[@]})) && more=",\"nextCursor\":\"$((page + 1))\""
            reply "{\"tools\":${pages[page + 0]}$more}" ;;
        tools/call:*) call ;;
        *) say "\"id\":$id,\"error\":{\"code\":-32601,\"message\":\"Method not found\"}" ;;
    esac
done
[[ $quirk == stubborn ]] && wait
