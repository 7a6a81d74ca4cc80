# Order lines with all that they refer to. Each group is the one cuboid that a query needs.
cube: lines
from: |
  tpch.lineitem
  join tpch.orders on l_orderkey = o_orderkey
  join tpch.customer on o_custkey = c_custkey
  join tpch.nation buyer_nation on c_nationkey = buyer_nation.n_nationkey
  join tpch.region buyer_region on buyer_nation.n_regionkey = buyer_region.r_regionkey
  join tpch.supplier on l_suppkey = s_suppkey
  join tpch.nation seller_nation on s_nationkey = seller_nation.n_nationkey
  join tpch.region seller_region on seller_nation.n_regionkey = seller_region.r_regionkey
  join tpch.part on l_partkey = p_partkey
  join tpch.partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey
facts: [orders, partsupp]
columns:
  order_year: extract(year from o_orderdate)
  received_late: l_commitdate < l_receiptdate
  shipped_early: l_shipdate < l_commitdate
dimensions:                  # first those that are filtered by equality, then the dates
  - l_returnflag
  - l_linestatus
  - c_mktsegment
  - p_name
  - p_brand
  - p_container
  - l_shipmode
  - l_shipinstruct
  - seller_region.r_name
  - buyer_region.r_name
  - p_type
  - seller_nation.n_name
  - buyer_nation.n_name
  - o_orderstatus
  - {column: received_late, encoding: dict}
  - {column: shipped_early, encoding: dict}
  - l_shipdate
  - l_receiptdate
  - {column: l_orderkey, encoding: "integer:4"}
  - o_orderdate
  - order_year
  - l_discount
  - p_size
  - {column: l_partkey, encoding: "integer:4"}
  - {column: l_suppkey, encoding: "integer:3"}
  - {column: o_custkey, encoding: "integer:3"}
  - l_quantity
  - c_nationkey
  - s_nationkey
  - o_orderpriority
  - o_shippriority
  - {column: o_totalprice, encoding: "fixed_length:10"}   # nearly unique, so a dictionary would be huge
  - c_name                   # not derived: reading the snapshot of all customers takes longer than the query
  - c_acctbal
  - c_address
  - c_phone
  - c_comment
  - {column: s_name, derived: true}
measures:
  quantity: sum(l_quantity)
  price: sum(l_extendedprice)
  discount: sum(l_discount)
  rebate: sum(l_extendedprice * l_discount)
  revenue: sum(l_extendedprice * (1 - l_discount))
  charge: sum(l_extendedprice * (1 - l_discount) * (1 + l_tax))
  profit: sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
  first_supplier: min(l_suppkey)   # these two tell whether an order has another supplier
  last_supplier: max(l_suppkey)
families:                    # a query reads only the families that it needs
  F1: [_COUNT_, quantity, quantity_count]
  F2: [revenue, revenue_count]
  F3: [profit, profit_count]
  F4: [first_supplier, last_supplier]
  F5: [price, price_count, discount, discount_count, rebate, rebate_count, charge, charge_count]
groups:
  - {include: &q1 [l_returnflag, l_linestatus, l_shipdate], joints: [*q1]}
  - {include: &q3 [c_mktsegment, l_shipdate, o_orderdate, l_orderkey, o_shippriority], joints: [*q3]}
  - {include: &q4 [received_late, l_orderkey], joints: [*q4]}
  - {include: &q5 [seller_region.r_name, seller_nation.n_name, o_orderdate, c_nationkey, s_nationkey], joints: [*q5]}
  - {include: &q6 [l_shipdate, l_discount, l_quantity], joints: [*q6]}
  - {include: &q7 [seller_nation.n_name, buyer_nation.n_name, l_shipdate], joints: [*q7]}
  - {include: &q8 [buyer_region.r_name, p_type, seller_nation.n_name, o_orderdate, order_year], joints: [*q8]}
  - {include: &q9 [p_name, seller_nation.n_name, order_year], joints: [*q9]}
  - {include: &q10 [l_returnflag, buyer_nation.n_name, o_orderdate, o_custkey, c_name, c_acctbal, c_address, c_phone, c_comment], joints: [*q10]}
  - {include: &q12 [l_shipmode, received_late, shipped_early, l_receiptdate, o_orderpriority], joints: [*q12]}
  - {include: &q14 [p_type, l_shipdate], joints: [*q14]}
  - {include: &q15 [l_shipdate, l_suppkey], joints: [*q15]}
  - {include: &q17 [p_brand, p_container, l_partkey, l_quantity], joints: [*q17]}
  - {include: [l_partkey]}
  - {include: &q18 [l_orderkey, o_custkey, o_orderdate, o_totalprice, c_name], joints: [*q18]}
  - {include: [l_orderkey]}
  - {include: &q19 [p_brand, p_container, l_shipmode, l_shipinstruct, p_size, l_quantity], joints: [*q19]}
  - {include: &q20 [l_shipdate, l_partkey, l_suppkey], joints: [*q20]}
  - {include: &q21 [seller_nation.n_name, o_orderstatus, received_late, l_orderkey, l_suppkey], joints: [*q21]}
