# Suppliers by nation, also those with nothing on offer.
cube: suppliers
from: tpch.supplier join tpch.nation on s_nationkey = n_nationkey
dimensions: [n_name, {column: s_suppkey, encoding: "integer:3"}, s_name, s_address, s_phone, s_comment]
groups:
  - {include: [n_name]}
