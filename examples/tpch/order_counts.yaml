# Orders, each counted once however many lines it has.
cube: order_counts
from: tpch.orders
columns:
  special: o_comment like '%special%requests%'   # query 13's own words; others need another column
dimensions:
  - {column: special, encoding: dict}
  - o_orderdate
  - o_orderpriority
  - {column: o_custkey, encoding: "integer:3"}
  - {column: o_orderkey, encoding: "integer:4"}
measures:
  orders: count(o_orderkey)
groups:
  - {include: &q4 [o_orderdate, o_orderpriority, o_orderkey], joints: [*q4]}
  - {include: &q13 [special, o_custkey], joints: [*q13]}
  - {include: [o_custkey]}
