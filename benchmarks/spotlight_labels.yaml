# Model-labelled. For each HumanEval+ task: a phrase that picks one sentence of its docstring, and
# the condition under which that sentence decides a call. `a`, `b` and `c` are the arguments and
# `out` is the reference solution's result. A call that meets no condition, or two, is not used.
3:
  detect if at any point: out
  Otherwise: a and not out
8:
  return a tuple consisting: len(a) > 1
  Empty sum: a == []
12:
  return the longest one: len(a) > 1 and len({len(s) for s in a}) == len(a)
  Return the first one: len(set(a)) > 1 and len({len(s) for s in a}) == 1
  Return None: not a
17:
  whole note: set(out) == {4}
  half note: set(out) == {2}
  quater note: set(out) == {1}
64:
  returns the number of vowels: out and 'y' not in a.lower()
  is also a vowel: "'y' in a.lower() and not set('aeiou') & set(a.lower())"
65:
  Circular shift the digits: 0 < b < len(str(a)) and out != str(a)
  If shift >: b > len(str(a)) and out != str(a)
68:
  should be the node with: out and a.count(out[0]) == 1 and sum(n % 2 == 0 for n in a) > 1
  no even values: not out
69:
  Return the greatest: out > 0
  If no such: out == -1
71:
  Return the area: out != -1
  Otherwise: out == -1
74:
  accepts two lists: len(''.join(a)) != len(''.join(b))
  the same number of chars: len(''.join(a)) == len(''.join(b)) and a != b
90:
  2nd smallest: out is not None
  Return None: out is None
92:
  Returns true: out
  Returns false: not out
95:
  Given a dictionary: a
  is empty: not a
99:
  returns the closest integer: float(a) % 1 not in (0, 0.5)
  round it away from zero: float(a) % 1 == 0.5
100:
  next odd number: a > 1 and a % 2
  next even number: a % 2 == 0
102:
  biggest even: out != -1
  no such number: out == -1
103:
  Round the answer: out != -1
  greater than m: a > b
109:
  return True else return False: len(a) > 1
  array is empty: not a
110:
  return "YES": out == 'YES'
  Otherwise: out == 'NO'
111:
  most repetition: len(out) == 1 and len(set(a.split())) > 1
  If several letters: 1 < len(out) == len(set(a.split()))
117:
  exactly n consonants: out
  is empty: a == ''
118:
  find the closest vowel: out
  Return empty string: not set('aeiou') & set(a.lower())
124:
  months should not: re.fullmatch(r'(00|1[3-9]|[2-9]\d)-(0[1-9]|1\d|2[0-8])-\d{4}', a)
  in the format: a and not out and a.count('-') != 2
126:
  whether or not: len(set(a)) == len(a) > 1
  more than 1 duplicate: a == sorted(a) and not out
127:
  intersection is a prime number, return: min(a[1], b[1]) > max(a[0], b[0])
  don't intersect: min(a[1], b[1]) < max(a[0], b[0])
128:
  sum of magnitudes: len(a) > 1
  return None: not a
131:
  product of the odd: out and a > 9
  Return 0: out == 0
135:
  largest index: out != -1
  no such element: out == -1
136:
  returns a tuple: None not in out
  no negative or positive: out == (None, None)
137:
  larger variable: out is not None
  Return None: out is None
141:
  more than three digits: re.fullmatch(r'[a-zA-Z]\w*\.(txt|exe|dll)', a) and out == 'No'
  exactly one dot: re.fullmatch(r'[a-zA-Z]+\.[a-z.]*\.(txt|exe|dll)', a)
  before the dot: re.fullmatch(r'([\d_][a-zA-Z_]*)?\.(txt|exe|dll)', a)
  after the dot: re.fullmatch(r'[a-zA-Z_]+\.[a-z]+', a) and a[0] != '_' and out == 'No'
145:
  sorts the given list: a and out != a and min(a) >= 0 and len({sum(map(int, str(n))) for n in a}) == len(a)
  similar sum: len(set(a)) > 1 and min(a) >= 0 and len({sum(map(int, str(n))) for n in a}) == 1
148:
  tuple containing all planets: out
  empty tuple: "{a, b} - set('Mercury Venus Earth Mars Jupiter Saturn Uranus Neptune'.split())"
149:
  ascending by length: len({len(s) for s in out}) == len(out) > 1
  sort the list alphabetically: len(set(out)) > 1 and len({len(s) for s in out}) == 1
151:
  sum of squares: out and all(type(n) is int and n > 0 for n in a)
  Ignore numbers: a and all(n < 0 or n % 1 for n in a)
158:
  Return the word with: len({len(set(s)) for s in a}) == len(a) > 1
  lexicographical: len(set(a)) > 1 and len({len(set(s)) for s in a}) == 1
161:
  reverse its case: a.isalpha()
  contains no letters: out != a and not any(map(str.isalpha, a))
162:
  md5 hash: a
  an empty string: not a
