- asked:
    kind: instruction
    target: src/lending/holds.py
    arm: continue
    turns_done: 0
  seconds: 21.2
  reply: |
    Added 8 tests to tests/test_holds.py: duplicate joins, both sides of the five-member limit, joining after a refusal, serving order, an empty queue and barred members. They pass with ./.scate/test. No suspected bugs, and every listed path is reachable.
  files:
    tests/test_holds.py: |
      import pytest

      from lending.holds import HoldQueue
      from lending.loans import Refused


      def test_the_first_to_join_is_first():
          assert HoldQueue().join("Ada") == 1


      def queue_of(*members):
          queue = HoldQueue()
          for member in members:
              queue.join(member)
          return queue


      def test_a_member_cannot_join_twice():
          queue = queue_of("Ada", "Ben")
          with pytest.raises(Refused, match="Ada is waiting already"):
              queue.join("Ada")


      def test_the_fifth_to_join_gets_the_last_place():
          assert queue_of("Ada", "Ben", "Cy", "Dee").join("Eve") == 5


      def test_a_sixth_member_is_refused():
          queue = queue_of("Ada", "Ben", "Cy", "Dee", "Eve")
          with pytest.raises(Refused, match="the queue is full"):
              queue.join("Fay")


      def test_a_refused_member_can_join_once_a_place_is_free():
          queue = queue_of("Ada", "Ben", "Cy", "Dee", "Eve")
          with pytest.raises(Refused):
              queue.join("Fay")
          queue.serve()
          assert queue.join("Fay") == 5


      def test_members_are_served_in_the_order_they_joined():
          queue = queue_of("Cy", "Ada", "Ben")
          assert [queue.serve() for _ in range(3)] == ["Cy", "Ada", "Ben"]


      def test_an_empty_queue_serves_nobody():
          assert HoldQueue().serve() is None


      def test_barred_members_are_passed_over_but_keep_their_places():
          queue = queue_of("Ada", "Ben", "Cy", "Dee")
          assert queue.serve(barred=frozenset({"Ada", "Ben"})) == "Cy"
          assert [queue.serve() for _ in range(3)] == ["Ada", "Ben", "Dee"]


      def test_nobody_is_served_when_all_are_barred():
          assert queue_of("Ada", "Ben").serve(barred=frozenset({"Ada", "Ben"})) is None
- asked:
    kind: instruction
    target: src/lending/holds.py
    arm: hunt_bugs
    turns_done: 1
  seconds: 13.5
  reply: |
    I found no bug in src/lending/holds.py and wrote nothing. join and serve match their docstrings, a refusal changes no state, and serve returns straight after removing, so its loop is safe. Outside this module, from reading only: late_fee in loans.py promises 'The fee is never more than the item's price' but applies no cap.
  files: {}
- asked:
    kind: instruction
    target: src/lending/holds.py
    arm: hunt_properties
    turns_done: 2
  seconds: 25.8
  reply: |
    No bug found, so I added no test. 500 Hypothesis sequences of join and serve agreed with a naive list model (places, refusals, order, barred members). The scratch file is deleted and the 19 tests pass.
  files: {}
- asked:
    kind: instruction
    target: src/lending/holds.py
    arm: add_mutants
    turns_done: 3
  seconds: 10.5
  reply: |
    Added one test: a member who rejoins a full queue is told, by name, that they are waiting already, not that the queue is full. It matches the whole message, so it should catch m204a6f5865. All tests pass.
  files:
    tests/test_holds.py: |
      import pytest

      from lending.holds import HoldQueue
      from lending.loans import Refused


      def test_the_first_to_join_is_first():
          assert HoldQueue().join("Ada") == 1


      def queue_of(*members):
          queue = HoldQueue()
          for member in members:
              queue.join(member)
          return queue


      def test_a_member_cannot_join_twice():
          queue = queue_of("Ada", "Ben")
          with pytest.raises(Refused, match="Ada is waiting already"):
              queue.join("Ada")


      def test_the_fifth_to_join_gets_the_last_place():
          assert queue_of("Ada", "Ben", "Cy", "Dee").join("Eve") == 5


      def test_a_sixth_member_is_refused():
          queue = queue_of("Ada", "Ben", "Cy", "Dee", "Eve")
          with pytest.raises(Refused, match="the queue is full"):
              queue.join("Fay")


      def test_a_refused_member_can_join_once_a_place_is_free():
          queue = queue_of("Ada", "Ben", "Cy", "Dee", "Eve")
          with pytest.raises(Refused):
              queue.join("Fay")
          queue.serve()
          assert queue.join("Fay") == 5


      def test_members_are_served_in_the_order_they_joined():
          queue = queue_of("Cy", "Ada", "Ben")
          assert [queue.serve() for _ in range(3)] == ["Cy", "Ada", "Ben"]


      def test_an_empty_queue_serves_nobody():
          assert HoldQueue().serve() is None


      def test_barred_members_are_passed_over_but_keep_their_places():
          queue = queue_of("Ada", "Ben", "Cy", "Dee")
          assert queue.serve(barred=frozenset({"Ada", "Ben"})) == "Cy"
          assert [queue.serve() for _ in range(3)] == ["Ada", "Ben", "Dee"]


      def test_nobody_is_served_when_all_are_barred():
          assert queue_of("Ada", "Ben").serve(barred=frozenset({"Ada", "Ben"})) is None


      def test_a_member_of_a_full_queue_is_told_they_are_waiting_already():
          queue = queue_of("Ada", "Ben", "Cy", "Dee", "Eve")
          with pytest.raises(Refused, match="^Cy is waiting already$"):
              queue.join("Cy")
- asked:
    kind: question 1
    target: src/lending/holds.py
    arm: cover_requirement
    turns_done: 4
  seconds: 19.8
  reply: |
    ## ra9e49fa

    ```python
    class HoldQueue:
        def join(self, member: str) -> int:
            if member in self._waiting:
                raise Refused(f"{member} is waiting already")
            if len(self._waiting) >= MOST_WAITING:
                raise Refused("the queue is full")
            place = len(self._waiting)
            self._waiting.append(member)
            return place
    ```

    ```python
    from lending.holds import HoldQueue


    def test_breach():
        queue = HoldQueue()
        assert [queue.join(m) for m in ("ann", "bob", "cy")] == [1, 2, 3]


    def test_elsewhere_1():
        queue = HoldQueue()
        queue.join("ann")
        assert queue.serve() == "ann"


    def test_elsewhere_2():
        queue = HoldQueue()
        members = ["eve", "ann", "dan", "bob", "cy"]
        for member in members:
            queue.join(member)
        assert [queue.serve() for _ in members] == members
    ```

    ## rc133239

    ```python
    class HoldQueue:
        def join(self, member: str) -> int:
            if len(self._waiting) >= MOST_WAITING:
                raise Refused("the queue is full")
            self._waiting.append(member)
            return len(self._waiting)
    ```

    ```python
    import pytest

    from lending.holds import HoldQueue
    from lending.loans import Refused


    def test_breach():
        queue = HoldQueue()
        queue.join("ann")
        with pytest.raises(Refused):
            queue.join("ann")


    def test_elsewhere_1():
        queue = HoldQueue()
        assert [queue.join(m) for m in ("ann", "bob", "cy")] == [1, 2, 3]


    def test_elsewhere_2():
        queue = HoldQueue()
        queue.join("ann")
        queue.join("bob")
        assert queue.serve() == "ann"
        assert queue.join("ann") == 2
    ```

    ## r64d8f4a

    ```python
    class HoldQueue:
        def join(self, member: str) -> int:
            if member in self._waiting:
                raise Refused(f"{member} is waiting already")
            self._waiting.append(member)
            return len(self._waiting)
    ```

    ```python
    import pytest

    from lending.holds import HoldQueue
    from lending.loans import Refused


    def test_breach():
        queue = HoldQueue()
        for member in ("ann", "bob", "cy", "dan", "eve"):
            queue.join(member)
        with pytest.raises(Refused):
            queue.join("fay")


    def test_elsewhere_1():
        queue = HoldQueue()
        places = [queue.join(m) for m in ("ann", "bob", "cy", "dan", "eve")]
        assert places == [1, 2, 3, 4, 5]


    def test_elsewhere_2():
        queue = HoldQueue()
        queue.join("bob")
        queue.join("ann")
        assert queue.serve() == "bob"
        assert queue.join("cy") == 2
    ```

    ## r5769b3c

    ```python
    class HoldQueue:
        def serve(self, barred: frozenset[str] = frozenset()) -> str | None:
            for member in self._waiting:
                if member not in barred:
                    return member
            return None
    ```

    ```python
    from lending.holds import HoldQueue


    def test_breach():
        queue = HoldQueue()
        queue.join("ann")
        queue.join("bob")
        assert [queue.serve() for _ in range(3)] == ["ann", "bob", None]


    def test_elsewhere_1():
        assert HoldQueue().serve() is None


    def test_elsewhere_2():
        queue = HoldQueue()
        queue.join("ann")
        queue.join("bob")
        assert queue.serve(frozenset({"ann"})) == "bob"
        assert queue.serve() == "ann"
    ```

    ## rec04c1c

    ```python
    class HoldQueue:
        def serve(self, barred: frozenset[str] = frozenset()) -> str | None:
            while self._waiting:
                member = self._waiting.pop(0)
                if member not in barred:
                    return member
            return None
    ```

    ```python
    from lending.holds import HoldQueue


    def test_breach():
        queue = HoldQueue()
        for member in ("ann", "bob", "cy"):
            queue.join(member)
        queue.serve(frozenset({"ann"}))
        assert queue.serve() == "ann"


    def test_elsewhere_1():
        queue = HoldQueue()
        queue.join("ann")
        queue.join("bob")
        assert [queue.serve() for _ in range(3)] == ["ann", "bob", None]


    def test_elsewhere_2():
        queue = HoldQueue()
        for member in ("ann", "bob", "cy"):
            queue.join(member)
        barred = frozenset({"ann"})
        assert [queue.serve(barred) for _ in range(3)] == ["bob", "cy", None]
    ```
  files: {}
- asked:
    kind: instruction
    target: src/lending/loans.py
    arm: continue
    turns_done: 0
  seconds: 14.5
  reply: |
    Added tests for immutable items and loans, Saturday due dates, early renewal, refusal messages, early returns and whole cents. One bug, marked xfail: late_fee promises 'The fee is never more than the item's price' but has no cap (61 days late on a 1200-cent item costs 1830). The rest pass.
  files:
    tests/test_loans.py: |
      from datetime import date

      import pytest
      from lending.loans import Item, Loan, Refused, late_fee, lend, lost_fee, renew

      NOVEL = Item("Middlemarch", price=1200)
      PICTURE_BOOK = Item("The Tale of Peter Rabbit", price=700, for_children=True)
      DUE = date(2025, 3, 24)


      def test_a_loan_lasts_three_weeks():
          assert lend(NOVEL, date(2025, 3, 3)) == Loan(NOVEL, DUE, renewals=0)


      def test_nothing_falls_due_on_a_sunday():
          assert lend(NOVEL, date(2025, 3, 2)).due == DUE


      def test_renewing_adds_three_weeks():
          assert renew(Loan(NOVEL, DUE, renewals=1), DUE) == Loan(NOVEL, date(2025, 4, 14), renewals=2)


      def test_an_overdue_loan_is_not_renewed():
          with pytest.raises(Refused, match="overdue"):
              renew(Loan(NOVEL, DUE), date(2025, 3, 25))


      def test_a_third_renewal_is_refused():
          with pytest.raises(Refused, match="again"):
              renew(Loan(NOVEL, DUE, renewals=2), DUE)


      def test_two_days_late_is_free():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0


      def test_each_late_day_is_charged():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 27)) == 90


      def test_children_pay_half():
          assert late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 4, 3)) == 150


      def test_a_lost_item_costs_its_price_and_handling():
          assert lost_fee(Loan(NOVEL, DUE)) == 1700


      def test_children_pay_no_handling():
          assert lost_fee(Loan(PICTURE_BOOK, DUE)) == 700


      def test_an_item_cannot_be_changed():
          item = Item("Emma", price=900)
          with pytest.raises(AttributeError):
              item.price = 0


      def test_a_loan_cannot_be_changed():
          loan = Loan(NOVEL, DUE)
          with pytest.raises(AttributeError):
              loan.due = date(2025, 4, 14)


      def test_a_loan_can_fall_due_on_a_saturday():
          assert lend(NOVEL, date(2025, 3, 1)).due == date(2025, 3, 22)


      def test_renewing_early_counts_from_the_due_date():
          assert renew(Loan(NOVEL, DUE), date(2025, 3, 10)).due == date(2025, 4, 14)


      @pytest.mark.parametrize(
          ("today", "message"),
          [
              (DUE, "Middlemarch cannot be renewed again"),
              (date(2025, 3, 25), "Middlemarch is overdue"),
          ],
      )
      def test_a_refusal_names_the_item_and_the_reason(today, message):
          with pytest.raises(Refused, match=f"^{message}$"):
              renew(Loan(NOVEL, DUE, renewals=2), today)


      def test_returning_early_is_free():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 10)) == 0


      def test_a_halved_fee_is_in_whole_cents():
          fee = late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 3, 27))
          assert fee == 45
          assert isinstance(fee, int)


      @pytest.mark.xfail(strict=True, reason="late_fee does not cap the fee at the item's price")
      def test_a_late_fee_is_never_more_than_the_price():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 5, 24)) == NOVEL.price
- asked:
    kind: question 1
    target: src/lending/loans.py
    arm: continue
    turns_done: 1
  seconds: 12.3
  reply: |
    {"claims": [{"claim": 1, "why": "late_fee returns days * rate without the cap that its docstring promises, so a 1200-cent item returned 61 days late is charged 1830. The README says the docstrings state the library's rules, and no existing test expects a fee above the price.", "verdict": "confirmed", "input": 4, "basis": 4, "harm": 4, "accepted": 97, "expected": "The fee is capped at the item's price, 1200", "quotation": "The fee is never more than the item's price.", "fix": [{"path": "src/lending/loans.py", "old": "    return days * rate", "new": "    return min(days * rate, loan.item.price)"}]}]}
  files: {}
- asked:
    kind: instruction
    target: src/lending/loans.py
    arm: hunt_properties
    turns_done: 1
  seconds: 18.3
  reply: |
    No new bug, so I added no test. lend, renew, late_fee (known cap bug excluded) and lost_fee agreed with a model of the docstrings over 300 examples a property. The scratch file is deleted.
  files: {}
- asked:
    kind: instruction
    target: src/lending/loans.py
    arm: hunt_bugs
    turns_done: 2
  seconds: 8.2
  reply: |
    No new bug, so I wrote nothing. renew does not move a Sunday due date as lend does, but 21 days keeps the weekday, so a loan made by lend never renews onto a Sunday. Everything else matches the docstrings, apart from the known cap bug.
  files: {}
- asked:
    kind: question 1
    target: src/lending/loans.py
    arm: cover_requirement
    turns_done: 3
  seconds: 19.2
  reply: |
    ## rf04c871

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
    -    if today > loan.due:
    -        raise Refused(f"{loan.item.title} is overdue")
         if loan.renewals >= MOST_RENEWALS:
    ```

    ```python
    from datetime import date

    import pytest

    from lending.loans import Item, Loan, Refused, renew

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        with pytest.raises(Refused):
            renew(Loan(NOVEL, DUE), date(2025, 3, 25))


    def test_elsewhere_1():
        assert renew(Loan(NOVEL, DUE), date(2025, 3, 20)).due == date(2025, 4, 14)


    def test_elsewhere_2():
        assert renew(Loan(NOVEL, DUE, 1), DUE).renewals == 2
    ```

    ## r2fe946d

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
             raise Refused(f"{loan.item.title} is overdue")
    -    if loan.renewals >= MOST_RENEWALS:
    +    if loan.renewals > MOST_RENEWALS:
             raise Refused(f"{loan.item.title} cannot be renewed again")
    ```

    ```python
    from datetime import date

    import pytest

    from lending.loans import Item, Loan, Refused, renew

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        with pytest.raises(Refused):
            renew(Loan(NOVEL, DUE, 2), date(2025, 3, 20))


    def test_elsewhere_1():
        assert renew(Loan(NOVEL, DUE), date(2025, 3, 20)).due == date(2025, 4, 14)


    def test_elsewhere_2():
        assert renew(Loan(NOVEL, DUE, 1), DUE).renewals == 2
    ```

    ## rf7ef2cd

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
             raise Refused(f"{loan.item.title} cannot be renewed again")
    -    return replace(loan, due=loan.due + LOAN_PERIOD, renewals=loan.renewals + 1)
    +    return replace(loan, due=today + LOAN_PERIOD, renewals=loan.renewals + 1)
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, renew

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert renew(Loan(NOVEL, DUE), date(2025, 3, 20)).due == date(2025, 4, 14)


    def test_elsewhere_1():
        assert renew(Loan(NOVEL, DUE, 1), DUE).renewals == 2


    def test_elsewhere_2():
        assert renew(Loan(NOVEL, DUE), date(2025, 3, 20)).item == NOVEL
    ```

    ## r6016cae

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
         days = (returned - loan.due).days
    -    if days <= GRACE_DAYS:
    +    if days <= 0:
             return 0
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, late_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 25)) == 0
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0


    def test_elsewhere_1():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 4, 3)) == 300


    def test_elsewhere_2():
        assert late_fee(Loan(CHILD, DUE), date(2025, 4, 3)) == 150
    ```

    ## rcc45e74

    ```python
    from datetime import date

    from lending.loans import Item, Loan, late_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 5, 24)) <= NOVEL.price
    ```

    ## rb084684

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
         rate = DAILY_FEE // 2 if loan.item.for_children else DAILY_FEE
    -    return days * rate
    +    return (days - GRACE_DAYS) * rate
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, late_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 4, 3)) == 300


    def test_elsewhere_1():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 25)) == 0
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0


    def test_elsewhere_2():
        day = date(2025, 4, 3)
        assert 2 * late_fee(Loan(CHILD, DUE), day) == late_fee(Loan(NOVEL, DUE), day)
    ```

    ## r4781f6b

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
    -    rate = DAILY_FEE // 2 if loan.item.for_children else DAILY_FEE
    +    rate = DAILY_FEE
         return days * rate
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, late_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert late_fee(Loan(CHILD, DUE), date(2025, 4, 3)) == 150


    def test_elsewhere_1():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 4, 3)) == 300


    def test_elsewhere_2():
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 25)) == 0
        assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0
    ```

    ## r0dc99aa

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
         handling = 0 if loan.item.for_children else HANDLING_FEE
    -    return loan.item.price + handling
    +    return loan.item.price
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, lost_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert lost_fee(Loan(NOVEL, DUE)) == 1700


    def test_elsewhere_1():
        assert lost_fee(Loan(CHILD, DUE)) == 700


    def test_elsewhere_2():
        assert lost_fee(Loan(Item("Matilda", 950, True), DUE, 1)) == 950
    ```

    ## rcb85157

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
    -    handling = 0 if loan.item.for_children else HANDLING_FEE
    +    handling = HANDLING_FEE
         return loan.item.price + handling
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, lost_fee

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert lost_fee(Loan(CHILD, DUE)) == 700


    def test_elsewhere_1():
        assert lost_fee(Loan(NOVEL, DUE)) == 1700


    def test_elsewhere_2():
        assert lost_fee(Loan(Item("Emma", 950), DUE, 1)) == 1450
    ```

    ## radf4286

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
    -    return Loan(item, _open_day(today + LOAN_PERIOD))
    +    return Loan(item, _open_day(today + timedelta(days=14)))
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, lend

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert lend(NOVEL, date(2025, 3, 3)).due == DUE


    def test_elsewhere_1():
        loan = lend(NOVEL, date(2025, 3, 3))
        assert (loan.item, loan.renewals) == (NOVEL, 0)


    def test_elsewhere_2():
        assert lend(NOVEL, date(2025, 3, 2)).due.weekday() == 0
    ```

    ## r9543e47

    ```diff
    --- a/src/lending/loans.py
    +++ b/src/lending/loans.py
    @@ @@
    -    return Loan(item, _open_day(today + LOAN_PERIOD))
    +    return Loan(item, today + LOAN_PERIOD)
    ```

    ```python
    from datetime import date

    from lending.loans import Item, Loan, lend

    NOVEL = Item("Middlemarch", price=1200)
    CHILD = Item("Peter Rabbit", price=700, for_children=True)
    DUE = date(2025, 3, 24)


    def test_breach():
        assert lend(NOVEL, date(2025, 3, 2)).due == date(2025, 3, 24)


    def test_elsewhere_1():
        assert lend(NOVEL, date(2025, 3, 3)).due == DUE


    def test_elsewhere_2():
        loan = lend(NOVEL, date(2025, 3, 3))
        assert (loan.item, loan.renewals) == (NOVEL, 0)
    ```
  files: {}
- asked:
    kind: instruction
    target: src/lending/loans.py
    arm: cover_requirement
    turns_done: 3
  seconds: 7.6
  reply: |
    The code breaks rcc45e74; it is the known missing cap. The adult case already has an xfail test, so I added one for a children's item.
    SKIPPED:
  files:
    tests/test_loans.py: |
      from datetime import date

      import pytest
      from lending.loans import Item, Loan, Refused, late_fee, lend, lost_fee, renew

      NOVEL = Item("Middlemarch", price=1200)
      PICTURE_BOOK = Item("The Tale of Peter Rabbit", price=700, for_children=True)
      DUE = date(2025, 3, 24)


      def test_a_loan_lasts_three_weeks():
          assert lend(NOVEL, date(2025, 3, 3)) == Loan(NOVEL, DUE, renewals=0)


      def test_nothing_falls_due_on_a_sunday():
          assert lend(NOVEL, date(2025, 3, 2)).due == DUE


      def test_renewing_adds_three_weeks():
          assert renew(Loan(NOVEL, DUE, renewals=1), DUE) == Loan(NOVEL, date(2025, 4, 14), renewals=2)


      def test_an_overdue_loan_is_not_renewed():
          with pytest.raises(Refused, match="overdue"):
              renew(Loan(NOVEL, DUE), date(2025, 3, 25))


      def test_a_third_renewal_is_refused():
          with pytest.raises(Refused, match="again"):
              renew(Loan(NOVEL, DUE, renewals=2), DUE)


      def test_two_days_late_is_free():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0


      def test_each_late_day_is_charged():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 27)) == 90


      def test_children_pay_half():
          assert late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 4, 3)) == 150


      def test_a_lost_item_costs_its_price_and_handling():
          assert lost_fee(Loan(NOVEL, DUE)) == 1700


      def test_children_pay_no_handling():
          assert lost_fee(Loan(PICTURE_BOOK, DUE)) == 700


      def test_an_item_cannot_be_changed():
          item = Item("Emma", price=900)
          with pytest.raises(AttributeError):
              item.price = 0


      def test_a_loan_cannot_be_changed():
          loan = Loan(NOVEL, DUE)
          with pytest.raises(AttributeError):
              loan.due = date(2025, 4, 14)


      def test_a_loan_can_fall_due_on_a_saturday():
          assert lend(NOVEL, date(2025, 3, 1)).due == date(2025, 3, 22)


      def test_renewing_early_counts_from_the_due_date():
          assert renew(Loan(NOVEL, DUE), date(2025, 3, 10)).due == date(2025, 4, 14)


      @pytest.mark.parametrize(
          ("today", "message"),
          [
              (DUE, "Middlemarch cannot be renewed again"),
              (date(2025, 3, 25), "Middlemarch is overdue"),
          ],
      )
      def test_a_refusal_names_the_item_and_the_reason(today, message):
          with pytest.raises(Refused, match=f"^{message}$"):
              renew(Loan(NOVEL, DUE, renewals=2), today)


      def test_returning_early_is_free():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 10)) == 0


      def test_a_halved_fee_is_in_whole_cents():
          fee = late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 3, 27))
          assert fee == 45
          assert isinstance(fee, int)


      @pytest.mark.xfail(strict=True, reason="late_fee does not cap the fee at the item's price")
      def test_a_late_fee_is_never_more_than_the_price():
          assert late_fee(Loan(NOVEL, DUE), date(2025, 5, 24)) == NOVEL.price


      @pytest.mark.xfail(strict=True, reason="late_fee does not cap the fee at the item's price")
      def test_a_childrens_late_fee_is_never_more_than_the_price():
          """rcc45e74: the fee at half the rate stops at the item's full price."""
          assert late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 5, 24)) == PICTURE_BOOK.price
- asked:
    kind: question 1
    target: src/lending/loans.py
    arm: cover_requirement
    turns_done: 4
  seconds: 13.8
  reply: |
    {"claims": [{"claim": 1, "why": "late_fee returns days * rate with no cap, so a 700-cent children's item returned 61 days late is charged 915. The docstring's cap makes no exception for children's items; the cause is the same as the known bug's.", "verdict": "confirmed", "input": 4, "basis": 4, "harm": 4, "accepted": 97, "expected": "The fee is capped at the item's price, 700", "quotation": "The fee is never more than the item's price.", "same_as": "c18f829", "fix": [{"path": "src/lending/loans.py", "old": "    return days * rate", "new": "    return min(days * rate, loan.item.price)"}]}]}
  files: {}
