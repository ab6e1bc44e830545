# Changes for changes.py, by the names of the bugs in packages.json. They were dealt out in turn, in
# that file's order, and a model wrote every message before any of them was run.
#
#   fix       pairs of the buggy text and the fixed text
#   tidying   pairs of old and new text that alter no behaviour. A case that has any is a regression
#   hints     patterns of comments and examples that give the bug away, and are taken out
#   tests     the project's test files that are kept, so that its suite is quick

set-key-backslashes:
  tuned_on: true
  message: Simplify how set_key builds its line
  tests: [tests/test_main.py]
  hints: ['( *# The single-quoted-value parser.*\n)( *#.*\n)*']
  fix:
    - - value_out = "'{}'".format(value_to_set.replace("'", "\\'"))
      - |-
        escaped = value_to_set.replace("\\", "\\\\").replace("'", "\\'")
                value_out = f"'{escaped}'"
  tidying:
    - - |-
        if export:
                line_out = f"export {key_to_set}={value_out}\n"
            else:
                line_out = f"{key_to_set}={value_out}\n"
      - |-
        prefix = "export " if export else ""
            line_out = f"{prefix}{key_to_set}={value_out}\n"

escaped-backslash-before-quote:
  tuned_on: true
  message: Fix quoted values that end in an escaped backslash
  tests: [tests/test_parser.py]
  hints: ['# A backslash always escapes.*\n#.*\n']
  fix:
    - - r"'((?:\\'|[^'])*)'")
      - r"'((?:\\.|[^'\\])*)'", extra_flags=re.DOTALL)
    - - r'"((?:\\"|[^"])*)"')
      - r'"((?:\\.|[^"\\])*)"', extra_flags=re.DOTALL)

comment-after-empty-value:
  message: Tidy the parser's branches
  tests: [tests/test_parser.py]
  hints: ['( *# If there is whitespace after.*\n)( *#.*\n)*']
  fix:
    - - |-
        reader.read_regex(_equal_sign)
                    value: Optional[str] = parse_value(reader)
      - |-
        (equal_sign,) = reader.read_regex(_equal_sign)
                    if len(equal_sign) > 1 and reader.peek(1) == "#":
                        value: Optional[str] = ""
                    else:
                        value = parse_value(reader)
  tidying:
    - - |-
        elif char == "'":
                (key,) = reader.read_regex(_single_quoted_key)
            else:
                (key,) = reader.read_regex(_unquoted_key)
      - (key,) = reader.read_regex(_single_quoted_key if char == "'" else _unquoted_key)

byte-order-mark:
  message: Ignore a byte order mark at the start of the file
  tests: [tests/test_parser.py]
  fix: [[stream.read(), stream.read().removeprefix("\ufeff")]]

isoparse-fraction:
  message: Drop needless temporaries in timeutils
  tests: [tests/test_timeutils.py]
  hints:
    - '( *# fractional-second digits.*\n)( *#.*\n)*'
    - ' *>>> isoparse\(.1970-01-01T00:00:00\.851.*\n.*\n\n'
  fix:
    - - dt_args = [int(p) for p in _NONDIGIT_RE.split(iso_str)]
      - |-
        parts = _NONDIGIT_RE.split(iso_str)
            dt_args = [int(p) for p in parts]
            if len(parts) > 6:
                dt_args[6] = int(parts[6].ljust(6, '0')[:6])
  tidying:
    - - |-
        if dt.tzinfo:
                td = dt - EPOCH_AWARE
            else:
                td = dt.replace(tzinfo=timezone.utc) - EPOCH_AWARE
            return timedelta.total_seconds(td)
      - |-
        if not dt.tzinfo:
                dt = dt.replace(tzinfo=timezone.utc)
            return timedelta.total_seconds(dt - EPOCH_AWARE)

most-common-default:
  message: Make ThresholdCounter.most_common() return all pairs when n is left out
  tests: [tests/test_cacheutils.py]
  fix: [["if not n or n <= 0:", "if n is not None and n <= 0:"]]

indexed-set-update-many:
  message: Shorten IndexedSet's set operations
  tests: [tests/test_setutils.py]
  fix: [[other = chain(others), other = chain.from_iterable(others)]]
  tidying:
    - - |-
        ret = self.union(*others)
                return ret.difference(self.intersection(*others))
      - return self.union(*others).difference(self.intersection(*others))
    - - |-
        vals = [x for x in other if x not in self]
                return type(other)(vals)
      - return type(other)([x for x in other if x not in self])

bits-overflow:
  message: Fix an off-by-one in the range check of Bits
  tests: [tests/test_mathutils.py]
  fix: [["if val > 2 ** len_:", "if val >= 2 ** len_:"]]

args2sh-separator:
  message: Flatten the loop in args2sh
  tests: [tests/test_strutils.py]
  fix: [["return ' '.join(ret_list)", return sep.join(ret_list)]]
  tidying:
    - - |-
        ret_list.append("''")
                    continue
                if _find_sh_unsafe(arg) is None:
                    ret_list.append(arg)
                    continue
                # use single quotes, and put single quotes into double quotes
                # the string $'b is then quoted as '$'"'"'b'
                ret_list.append(
      - |-
        ret_list.append("''")
                elif _find_sh_unsafe(arg) is None:
                    ret_list.append(arg)
                else:
                    # use single quotes, and put single quotes into double quotes
                    # the string $'b is then quoted as '$'"'"'b'
                    ret_list.append(

splitlines-unicode:
  message: Correct the escapes for the Unicode line and paragraph separators
  tests: [tests/test_strutils.py]
  fix: [['\x2028|\x2029', '\u2028|\u2029']]

xfrange-descending:
  message: Let xfrange do without a count, and tidy frange
  tests: [tests/test_iterutils.py]
  fix:
    - - |-
        cur = start
            while cur < stop:
      - |-
        count = int(math.ceil((stop - start) / step))
            cur = start
            for _ in range(count):
  tidying:
    - - |-
        if not ret:
                return ret
            ret[0] = start
      - |-
        if ret:
                ret[0] = start

parse-qsl-encoding:
  message: Honour the encoding argument of parse_qsl
  tests: [tests/test_urlutils.py]
  fix:
    - ["unquote(key.replace('+', ' '))", "unquote(key.replace('+', ' '), encoding=encoding)"]
    - ["unquote(value.replace('+', ' '))", "unquote(value.replace('+', ' '), encoding=encoding)"]

zero-upper-exponent:
  message: Reformat and tidy _parse_number
  tests: [tests/test_parser.py, tests/test_api.py]
  fix:
    - - (raw.startswith("0") and not raw.startswith(("0.", "0o", "0x", "0b", "0e")))
      - |-
        (
                        raw.startswith("0")
                        and not raw.startswith(("0.", "0o", "0x", "0b", "0e", "0E"))
                    )
  tidying:
    - - |-
        sign = raw[0]
                    raw = raw[1:]
      - sign, raw = raw[0], raw[1:]
    - ['if raw.startswith(("0o", "0x", "0b")) and sign:', 'if sign and raw.startswith(("0o", "0x", "0b")):']

array-delete-slice:
  message: Keep an array's text in step with its items when a slice is deleted
  tests: [tests/test_items.py]
  fix:
    - - |-
        list(
                        range(key.start or 0, key.stop or length, key.step or 1)
                    )
      - list(range(*key.indices(length)))

string-add-unescaped:
  message: Prefer duck typing in String
  tests: [tests/test_items.py]
  fix:
    - - original = self._original + getattr(other, "_original", other)
      - |-
        if isinstance(other, String):
                    original = self._original + other._original
                else:
                    escaped = self._t.escaped_sequences
                    original = self._original + (
                        escape_string(other, escaped) if escaped else other
                    )
  tidying:
    - - return f"{self._t.value}{decode(self._original)}{self._t.value}"
      - |-
        quote = self._t.value
                return f"{quote}{decode(self._original)}{quote}"

bool-equality:
  message: Make two Bool items with the same value compare equal
  tests: [tests/test_items.py]
  fix:
    - - "if not isinstance(other, bool):"
      - |-
        if isinstance(other, Bool):
                    other = other.value

                if not isinstance(other, bool):

crlf-error-position:
  message: Small clean-ups in Source
  tests: [tests/test_parser.py]
  hints: ['( *# `keepends` keeps.*\n)( *#.*\n)*']
  fix:
    - - |-
        cur = 0
                for i, line in enumerate(self.splitlines()):
                    if cur + len(line) + 1 > self.idx:
      - |-
        lines = self.splitlines(keepends=True)
                cur = 0
                for i, line in enumerate(lines):
                    if cur + len(line) > self.idx:
    - [cur += len(line) + 1, cur += len(line)]
    - ["return len(self.splitlines()), 0", "return len(lines), 0"]
  tidying:
    - - |-
        line, col = self._to_linecol()

                return exception(line, col, *args, **kwargs)
      - return exception(*self._to_linecol(), *args, **kwargs)

ttl-iterate-while-updating:
  message: |
    Iterate over a snapshot of a TTLCache's keys

    Assigning to a key inside the loop made it skip the others. Keys now come in insertion order.
  tests: [tests/test_ttl.py]
  hints: ['( *# Iterate over a snapshot.*\n)( *#.*\n)*']
  fix:
    - - |-
        root = self.__root
                curr = root.next
                while curr is not root:
                    # "freeze" time for iterator access
                    with self.timer as time:
                        if time < curr.expires:
                            yield curr.key
                    curr = curr.next
      - |-
        for key in list(Cache.__iter__(self)):
                    # "freeze" time for iterator access
                    with self.timer as time:
                        link = self.__links.get(key)
                        if link is not None and time < link.expires:
                            yield key

lfu-pickle-recursion:
  message: Remove boilerplate from LFUCache
  tests: [tests/test_lfu.py]
  fix:
    - - ""
      - "        def __reduce__(self):\n            return LFUCache._Link, (self.count,), (None, {\"keys\": self.keys})\n\n"
    - - ""
      - |2+
            def __setstate__(self, state):
                self.__dict__.update(state)
                root = self.__root
                root.prev = root.next = root
                links = set(self.__links.values())
                for link in sorted(links, key=lambda obj: obj.count):
                    link.insert(root)

  tidying:
    - - |-
        link.next = root.next
                    root.next = link.next.prev = link
                    link.prev = root
      - link.insert(root.next)

real-name-three-parts:
  message: Take the real name from after the last dot, not the first
  tests: [tests/test_grouping.py]
  hints: [' *# a\.b\.c -> real name.*\n']
  fix:
    - - |-
        dot_idx, _ = self.token_next_by(m=(T.Punctuation, '.'))
      - |-
        dot_idx = None
                for idx, tok in enumerate(self.tokens):
                    if tok.match(T.Punctuation, '.'):
                        dot_idx = idx

python-output-backslash:
  message: Skip needless work in the output filters
  tests: [tests/test_format.py]
  hints: ['( *# Escape backslashes before quotes.*\n)( *#.*\n)*']
  fix:
    - - |-
        elif "'" in token.value:
                        token.value = token.value.replace("'",
      - |-
        else:
                        token.value = token.value.replace('\\', '\\\\').replace("'",
  tidying:
    - - |-
        if self.count > 1:
                    varname = f'{self.varname}{self.count}'
                else:
                    varname = self.varname
      - varname = f'{self.varname}{self.count}' if self.count > 1 else self.varname

create-table-lowercase-as:
  message: Recognise the AS of CREATE TABLE in any case
  tests: [tests/test_grouping.py]
  fix: [["tmp_token.value == 'AS'", "tmp_token.value.upper() == 'AS'"]]

leading-zero-index:
  message: Anchor the index pattern itself, and tidy JsonPointer
  tests: [tests.py]
  hints: ['( *# Array indices must not contain.*\n)( *#.*\n)*']
  fix:
    - ["'0|[1-9][0-9]*$'", "'0|[1-9][0-9]*'"]
    - [_RE_ARRAY_INDEX.match(, _RE_ARRAY_INDEX.fullmatch(]
  tidying:
    - - |-
        parts = [unescape(part) for part in parts]
                self.parts = parts
      - self.parts = [unescape(part) for part in parts]

indexes-into-string:
  message: Refuse to index into a string, which is no JSON array
  tests: [tests.py]
  fix:
    - - ""
      - "        elif isinstance(doc, str):\n            raise JsonPointerException(\"Cannot apply token '%s' to non-container type %s\" % (part, type(doc)))\n\n"
