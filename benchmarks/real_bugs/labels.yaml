# Which test shows which listed bug, in the run that docs/method/results.md reports. Model-labelled.
plain:
  python-dotenv:
    set-key-backslashes: test_set_key_backslash_round_trip
    escaped-backslash-before-quote: test_value_ending_in_escaped_backslash
    comment-after-empty-value: test_comment_after_empty_value
    byte-order-mark: test_bom
  isodate:
    date-trailing-text: test_trailing_text
    time-trailing-text: test_trailing_text
    seconds-round-to-sixty: test_second_rounding
  jsonpointer:
    leading-zero-index: test_leading_zero
    indexes-into-string: test_string_is_not_array
  jsonpatch:
    hash-container-value: test_hash
    test-true-equals-one: test_test_bool
    diff-misses-bool-in-list: test_diff_bool_in_list
    apply-mutates-patch: test_patch_is_reusable
    replace-dash-key: test_replace_dash_key
  cachetools:
    ttl-iterate-while-updating: test_update_values_while_iterating
    copy-shares-storage: test_shallow_copy
    lfu-pickle-recursion: test_lfu_pickle_many_counts
  sqlparse:
    real-name-three-parts: test_real_name_three_parts
    python-output-backslash: test_python_backslash
    create-table-lowercase-as: test_lowercase_as
  tomlkit:
    zero-upper-exponent: test_zero_uppercase_exponent
    array-delete-slice: test_array_delete_slice
    string-add-unescaped: test_string_add
    bool-equality: test_bool_equality
    crlf-error-position: test_crlf_position
  boltons:
    isoparse-fraction: test_isoparse_milliseconds
    most-common-default: test_most_common
    indexed-set-update-many: test_update_many
    bits-overflow: test_value_too_wide
    args2sh-separator: test_args2sh_sep
    splitlines-unicode: test_splitlines_digits
    xfrange-descending: test_xfrange_negative
    parse-qsl-encoding: test_parse_qsl_encoding
scate:
  python-dotenv:
    set-key-backslashes: test_set_key_backslashes_round_trip
    escaped-backslash-before-quote: test_double_quoted_value_ending_in_backslash
    comment-after-empty-value: test_comment_after_empty_value
    byte-order-mark: test_byte_order_mark_is_not_part_of_key
  isodate:
    date-trailing-text: test_malformed_date_is_rejected
    time-trailing-text: test_malformed_time_is_rejected
    seconds-round-to-sixty: test_seconds_rounding_up
  jsonpointer:
    leading-zero-index: test_index_with_leading_zero_is_rejected
    indexes-into-string: test_string_value_is_not_indexed
  jsonpatch:
    hash-container-value: test_hash_patch_with_container_value
    test-true-equals-one: test_test_distinguishes_bool_from_number
    diff-misses-bool-in-list: test_diff_detects_int_to_bool_in_list
    apply-mutates-patch: test_patch_with_add_is_reusable
    replace-dash-key: test_replace_dash_object_key
  cachetools:
    ttl-iterate-while-updating: test_ttl_update_values_while_iterating
    copy-shares-storage: test_shallow_copy_is_independent
  sqlparse:
    real-name-three-parts: test_real_name_of_three_part_name
    python-output-backslash: test_python_backslash
    create-table-lowercase-as: test_lowercase_create_table_as_groups_functions
  tomlkit:
    zero-upper-exponent: test_zero_with_uppercase_exponent
    array-delete-slice: test_array_delete_negative_slice
    string-add-unescaped: test_string_add_escapes_suffix
    bool-equality: test_bool_items_compare_equal
    crlf-error-position: test_error_position_with_crlf
  boltons:
    isoparse-fraction: test_isoparse_milliseconds
    most-common-default: test_most_common_without_n
    indexed-set-update-many: test_iset_update_several
    bits-overflow: test_bits_value_too_large
    args2sh-separator: test_args2sh_sep
    splitlines-unicode: test_splitlines_space_28
    xfrange-descending: test_xfrange_negative_step
    parse-qsl-encoding: test_parse_qsl_encoding
