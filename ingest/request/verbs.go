package request

import "strings"

// EffectOfName returns the effect that an operation's name suggests, or zero. The
// first verb decides, so get_purge_status reads and cancel_delete does not
// destroy. One after "and", "or" or "then" counts if it is graver.
func EffectOfName(name string) Effect {
	start, letters := 0, 0
	for i, hasSpace := 0, strings.IndexByte(name, ' ') >= 0; i < len(name); i++ {
		if c := name[i]; isLetter(c) {
			letters++
		} else if !hasSpace && (c == '.' || c == '/' || c == ':') { // what comes before is a service or a resource
			start, letters = i+1, 0
		}
	}
	if name = name[start:]; letters < len("is") {
		return 0
	}
	var (
		effect                Effect
		mayBeNoun, expectVerb = false, true
		buffer, nextBuffer    [maxVerb]byte
	)
	for name != "" {
		var word []byte
		word, name = cutWord(name, &buffer)
		verb := verbEffect(word)
		switch string(word) {
		case "and", "or", "then":
			expectVerb = true
		case "drop": // and not drop_shipment or drop-off
			if next, _ := cutWord(name, &nextBuffer); !isDroppable(next) {
				verb = 0
			}
		}
		if verb != 0 && (expectVerb || mayBeNoun && name == "") {
			// In list_delete, the list is what is deleted.
			mayBeNoun = string(word) == "list" || string(word) == "search" || string(word) == "query"
			effect, expectVerb = max(effect, verb), false
		}
	}
	return effect
}

const maxVerb = len("deletecollection") + 1

// cutWord returns the first word of snake_case, kebab-case or CamelCase, in lower case and cut to fit buffer.
func cutWord(name string, buffer *[maxVerb]byte) (word []byte, rest string) {
	start := 0
	for start < len(name) && !isLetter(name[start]) {
		start++
	}
	word, end := buffer[:0], start
	for ; end < len(name) && isLetter(name[end]); end++ {
		beforeSmall := end+1 < len(name) && isSmall(name[end+1])
		if end > start && isCapital(name[end]) && (isSmall(name[end-1]) || beforeSmall) {
			break
		}
		if len(word) < maxVerb {
			word = append(word, name[end]|0x20)
		}
	}
	return word, name[end:]
}

func verbEffect(word []byte) Effect {
	switch string(word) {
	case "delete", "deletecollection", "destroy", "drop", "erase", "purge", "remove", "terminate", "truncate", "wipe":
		return Destructive
	case "get", "list", "search", "query", "read", "describe", "fetch", "find", "lookup", "watch", "view", "show",
		"preview", "can", "is", "has":
		return Read
	case "add", "create", "update", "set", "put", "patch", "insert", "upsert", "write", "edit", "modify", "replace",
		"save", "send", "post", "mark", "move", "rename", "append", "run", "execute", "start", "stop", "apply",
		"cancel", "undo", "restore", "enable", "disable", "clear", "reset", "refresh", "rebuild", "submit":
		return Write
	}
	return 0
}

func isDroppable(word []byte) bool {
	switch strings.TrimSuffix(string(word), "s") {
	case "", "all", "table", "database", "db", "schema", "collection", "index", "indexe", "column", "partition",
		"view", "keyspace", "namespace", "user", "role":
		return true
	}
	return false
}

func isCapital(c byte) bool { return 'A' <= c && c <= 'Z' }
func isSmall(c byte) bool   { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool  { return isSmall(c | 0x20) }
