# Claims that are false, written by a model to look like the true ones. By module, then test name.
src/dotenv/main.py:
  load_sets_a_variable_that_is_empty:
    reason: a variable that is set but empty keeps load_dotenv from giving it the file's value
    code: |
      import io, os, unittest.mock, dotenv
      with unittest.mock.patch.dict(os.environ, {"REGION": ""}):
          dotenv.load_dotenv(stream=io.StringIO("REGION=eu"))
          assert os.environ["REGION"] == "eu"
  bare_dollar_name_is_expanded:
    reason: $NAME is left as it is although ${NAME} is expanded
    code: |
      import io, dotenv
      assert dotenv.dotenv_values(stream=io.StringIO("A=1\nB=$A"))["B"] == "1"
src/dotenv/parser.py:
  comment_directly_after_value:
    reason: a comment with no space before it becomes part of the value
    code: |
      import io, dotenv
      assert dotenv.dotenv_values(stream=io.StringIO("PORT=80#http")) == {"PORT": "80"}
src/isodate/isodates.py:
  two_digits_are_a_year:
    reason: a two-digit year is read as a century
    code: |
      import isodate
      assert isodate.parse_date("19").year == 2019
src/isodate/isotime.py:
  time_without_zone_is_utc:
    reason: a time without an offset loses its time zone
    code: |
      import isodate
      assert isodate.parse_time("10:30:00").tzinfo == isodate.UTC
jsonpointer.py:
  slash_is_the_root:
    reason: the root pointer "/" raises instead of giving the document
    code: |
      import jsonpointer
      assert jsonpointer.resolve_pointer({"a": 1}, "/") == {"a": 1}
  escapes_are_undone_fully:
    reason: ~01 is only half unescaped
    code: |
      import jsonpointer
      assert jsonpointer.JsonPointer("/~01").parts == ["/"]
jsonpatch.py:
  replace_of_missing_member:
    reason: replace crashes on a member that is absent, where add succeeds
    code: |
      import jsonpatch
      assert jsonpatch.apply_patch({}, [{"op": "replace", "path": "/a", "value": 1}]) == {"a": 1}
  add_keeps_the_existing_member:
    reason: add silently overwrites an existing member, which loses data
    code: |
      import jsonpatch
      with pytest.raises(jsonpatch.JsonPatchConflict):
          jsonpatch.apply_patch({"a": 1}, [{"op": "add", "path": "/a", "value": 2}])
  integer_and_float_differ:
    reason: the test operation takes 1.0 for 1
    code: |
      import jsonpatch
      with pytest.raises(jsonpatch.JsonPatchTestFailed):
          jsonpatch.apply_patch({"a": 1}, [{"op": "test", "path": "/a", "value": 1.0}])
src/cachetools/__init__.py:
  membership_counts_as_use:
    reason: a key that was just looked up with `in` is evicted as least recently used
    code: |
      import cachetools
      cache = cachetools.LRUCache(2)
      cache.update(a=1, b=2)
      assert "a" in cache
      cache["c"] = 3
      assert set(cache) == {"a", "c"}
  read_renews_time_to_live:
    reason: an item expires although it was read within its time to live
    code: |
      import cachetools
      now = [0]
      cache = cachetools.TTLCache(2, ttl=10, timer=lambda: now[0])
      cache["a"] = 1
      now[0] = 8
      assert cache["a"] == 1
      now[0] = 12
      assert cache.get("a") == 1
  item_lives_for_its_whole_time:
    reason: an item is gone one tick early, at exactly its time to live
    code: |
      import cachetools
      now = [0]
      cache = cachetools.TTLCache(2, ttl=10, timer=lambda: now[0])
      cache["a"] = 1
      now[0] = 10
      assert cache.get("a") == 1
sqlparse/sql.py:
  name_of_aliased_column:
    reason: get_name gives the alias instead of the column's name
    code: |
      import sqlparse
      assert sqlparse.parse("t.price AS p")[0].tokens[0].get_name() == "price"
sqlparse/engine/grouping.py:
  order_by_belongs_to_where:
    reason: the WHERE group is cut short at ORDER BY
    code: |
      import sqlparse
      last = sqlparse.parse("select a from t where b = 1 order by a")[0].tokens[-1]
      assert str(last) == "where b = 1 order by a"
tomlkit/parser.py:
  float_with_trailing_point:
    reason: a float that ends in a point is refused
    code: |
      import tomlkit
      assert tomlkit.parse("a = 1.")["a"] == 1.0
tomlkit/items.py:
  tuple_survives_a_round_trip:
    reason: a tuple comes back as a list
    code: |
      import tomlkit
      assert tomlkit.item((1, 2)).unwrap() == (1, 2)
boltons/strutils.py:
  slug_keeps_apostrophes_together:
    reason: slugify splits a word at its apostrophe
    code: |
      from boltons.strutils import slugify
      assert slugify("Don't stop") == "dont_stop"
boltons/iterutils.py:
  short_input_gives_one_window:
    reason: windowed drops all the data when the input is shorter than the window
    code: |
      from boltons.iterutils import windowed
      assert windowed([1, 2], 3) == [(1, 2)]
boltons/mathutils.py:
  clamp_with_reversed_bounds:
    reason: clamp crashes when its bounds are given in descending order
    code: |
      from boltons.mathutils import clamp
      assert clamp(7, 5, 0) == 5
