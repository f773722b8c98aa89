#!/usr/bin/env bash
# An MCP server with resources. It notes each message in the file `heard`, in the folder given.
while read -r line; do
    printf '%s\n' "$line" >> "$1/heard"
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
        *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"resources":{"subscribe":true}}}' ;;
        *tools/list*) result='{"tools":[{"name":"a","inputSchema":{"type":"object"}}]}' ;;
        *resources/read*) result='{"contents":[{"uri":"note://1","text":"Read."}]}' ;;
        *tools/call*)
            for uri in note://10 note://1; do
                printf '{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"%s"}}\n' $uri
            done
            result='{"content":[]}'
            ;;
        *) result='{}' ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
