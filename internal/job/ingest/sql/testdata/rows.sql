array(
  named_struct(
    'b', true, 'y', 1Y, 'i', 1, 'l', 2L, 'f', 1.5F, 'd', 2.5D, 'n', 1.25, 'w', NULL,
    's', 'Hello World', 'k', '1', 'z', '2024-05-20 10:11:12', 'x', X'616263',
    'dt', DATE'2024-05-20', 'ts', TIMESTAMP'2024-05-20 10:11:12.345678Z', 'nt', TIMESTAMP_NTZ'2024-05-20 10:11:12.5',
    'a', array(1, 2, 3), 'm', map('a', 1, 'b', 2), 'st', named_struct('p', 1, 'q', 'one'),
    'j', '{"a":1,"b":"x","c":[1,2],"o":{"p":1.50,"q":null}}'),
  named_struct(
    'b', false, 'y', 0Y, 'i', 0, 'l', -1L, 'f', 0F, 'd', -0.0D, 'n', NULL, 'w', 1.000000000000000001,
    's', '', 'k', ' 42 ', 'z', '2024-03-31 02:30:00', 'x', X'',
    'dt', DATE'1970-01-01', 'ts', TIMESTAMP'1970-01-01 00:00:00Z', 'nt', TIMESTAMP_NTZ'2024-03-31 02:30:00',
    'a', array(), 'm', NULL, 'st', named_struct('p', NULL, 'q', ''),
    'j', '{"a":"1","b":2.50,"c":[1,"x",3],"o":{"p":"bad","q":"k"}}'),
  named_struct(
    'b', true, 'y', -1Y, 'i', -1, 'l', 0L, 'f', -0.1F, 'd', NULL, 'n', 0.00, 'w', 0.0,
    's', ' a,b,,c ', 'k', '-7', 'z', '2024-10-27T02:30:00.123456789', 'x', X'00FF80',
    'dt', DATE'1969-12-31', 'ts', TIMESTAMP'1969-12-31 23:59:59.999999Z', 'nt', NULL,
    'a', NULL, 'm', map('a', NULL), 'st', named_struct('p', 3, 'q', NULL),
    'j', '{"a":1,"b":'),
  named_struct(
    'b', false, 'y', 127Y, 'i', 2147483647, 'l', 9223372036854775807L, 'f', NULL, 'd', 1E300D, 'n', 99999999.99, 'w', 99999999999999999999.999999999999999999,
    's', 'Straße ΟΔΟΣ İ', 'k', '1.5', 'z', '2024-02-30', 'x', NULL,
    'dt', DATE'2024-02-29', 'ts', TIMESTAMP'2024-10-27 00:30:00Z', 'nt', TIMESTAMP_NTZ'2024-10-27 02:30:00',
    'a', array(NULL, 5), 'm', map('abc', 3), 'st', NULL,
    'j', ''),
  named_struct(
    'b', true, 'y', -128Y, 'i', -2147483648, 'l', NULL, 'f', 3.4028233E38F, 'd', CAST('-Infinity' AS DOUBLE), 'n', -99999999.99, 'w', -0.000000000000000001,
    's', 'a%b_c\\d', 'k', '1e3', 'z', '2024-1-5', 'x', X'C3A9',
    'dt', NULL, 'ts', TIMESTAMP'2024-10-27 01:30:00Z', 'nt', TIMESTAMP_NTZ'1969-12-31 23:59:59.000001',
    'a', array(-1), 'm', map('A', 4), 'st', named_struct('p', 0, 'q', '0'),
    'j', '[{"a":1},{"a":2,"b":"y"}]'),
  named_struct(
    'b', false, 'y', 7Y, 'i', NULL, 'l', -9223372036854775808L, 'f', CAST('NaN' AS FLOAT), 'd', CAST('NaN' AS DOUBLE), 'n', -0.05, 'w', -12345.678,
    's', 'x😀y', 'k', 'abc', 'z', '1969-12-31T23:59:59.999Z', 'x', X'31',
    'dt', DATE'0001-01-01', 'ts', NULL, 'nt', TIMESTAMP_NTZ'1970-01-01 00:00:00',
    'a', array(1, 2), 'm', map('', 0), 'st', named_struct('p', 1, 'q', '1'),
    'j', 'null'),
  named_struct(
    'b', true, 'y', NULL, 'i', 42, 'l', 1716200000L, 'f', 16777216F, 'd', 0.1D, 'n', 2.50, 'w', 0.5,
    's', 'abc', 'k', '9223372036854775808', 'z', NULL, 'x', X'20',
    'dt', DATE'9999-12-31', 'ts', TIMESTAMP'2024-03-31 01:00:00Z', 'nt', TIMESTAMP_NTZ'2000-02-29 12:00:00',
    'a', array(0, 0), 'm', map('b', 5, 'abc', 6), 'st', named_struct('p', 2, 'q', '2'),
    'j', '{"A":1,"b":{"k": [1e2, true, "\\u00e9\\n"]},"c":[],"o":3} x'),
  named_struct(
    'b', NULL, 'y', 3Y, 'i', 2, 'l', 1716200000123L, 'f', 2.5F, 'd', 12345678.875D, 'n', 100.00, 'w', 3.0,
    's', 'AbC-123-xyz', 'k', 'true', 'z', '2024-05-20T10:11:12+05:30', 'x', X'616263',
    'dt', DATE'2024-03-31', 'ts', TIMESTAMP'1800-06-01 12:00:30.5Z', 'nt', TIMESTAMP_NTZ'2024-12-31 23:59:59',
    'a', array(7), 'm', map('a', -1), 'st', named_struct('p', 3, 'q', '3'),
    'j', NULL),
  named_struct(
    'b', false, 'y', 100Y, 'i', -7, 'l', 3L, 'f', 1E-5F, 'd', -1.005D, 'n', -3.35, 'w', -2.5,
    's', NULL, 'k', '', 'z', '1500', 'x', X'7F',
    'dt', DATE'1582-10-10', 'ts', TIMESTAMP'9999-12-31 23:59:59Z', 'nt', TIMESTAMP_NTZ'0100-01-01 00:00:00',
    'a', array(1, 2, 3), 'm', map('z', 9), 'st', named_struct('p', 4, 'q', '4'),
    'j', '{"a":3000000000,"a":5,"b":null,"c":[null,4],"o":{}}'),
  named_struct(
    'b', true, 'y', -15Y, 'i', 1250, 'l', -1550L, 'f', -2.675F, 'd', 0.0001D, 'n', 0.01, 'w', 1234567890123.456789,
    's', 'two\nlines\t"q"', 'k', NULL, 'z', '2024-05-20 10:11:12 America/New_York', 'x', X'4142',
    'dt', DATE'2024-10-27', 'ts', TIMESTAMP'2100-07-04 22:00:00.001Z', 'nt', TIMESTAMP_NTZ'2040-12-31 13:00:00',
    'a', array(2147483647, 42), 'm', map('a', 1), 'st', named_struct('p', 5, 'q', '5'),
    'j', '{\'a\':1.0,"b":"","c":7,"o":{"p":NaN}}'))
