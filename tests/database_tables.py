"""A small shop in each system's SQL, with a constraint of every kind."""

import datetime

import numpy as np

SERIAL = {
    "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "postgres": "serial PRIMARY KEY",
    "mysql": "int AUTO_INCREMENT PRIMARY KEY",
    "duckdb": "int PRIMARY KEY DEFAULT nextval('numbers')",
}
SHOP = """
CREATE TABLE products (id {serial}, name varchar(20) NOT NULL UNIQUE, price numeric(6,2) NOT NULL CHECK (price > 0));
CREATE TABLE customers (
  id {serial},
  code varchar(5) NOT NULL UNIQUE,
  "Full ""Name"" %s" varchar(12) NOT NULL,
  email varchar(40) UNIQUE CHECK (email LIKE '%@%'),
  tier varchar(6) NOT NULL DEFAULT 'basic' CHECK (tier IN ('basic', 'plus', 'gold', 'unused')),
  age smallint CHECK (age BETWEEN 18 AND 99),
  joined date NOT NULL,
  password_hash varchar(60) NOT NULL,
  photo {binary},
  referred_by int,
  FOREIGN KEY (referred_by) REFERENCES customers (id)
);
CREATE TABLE "order" (
  id {serial},
  customer_id int NOT NULL,
  placed {moment} NOT NULL,
  shipped {moment},
  state varchar(7) NOT NULL,
  total numeric(8,2) NOT NULL,
  FOREIGN KEY (customer_id) REFERENCES customers (id),
  CHECK (shipped >= placed),
  CHECK (state <> 'shipped' OR shipped IS NOT NULL)
);
CREATE TABLE "lines" (
  order_id int NOT NULL,
  product_id int NOT NULL,
  qty int NOT NULL CHECK (qty > 0),
  price numeric(6,2) NOT NULL,
  amount numeric(8,2) GENERATED ALWAYS AS (qty * price) {generated},
  PRIMARY KEY (order_id, product_id),
  FOREIGN KEY (order_id) REFERENCES "order" (id),
  FOREIGN KEY (product_id) REFERENCES products (id)
);
CREATE VIEW spending AS SELECT customer_id, sum(total) AS spent FROM "order" GROUP BY customer_id;
"""
NAME = 'Full ""Name"" %s'
NEXT_CUSTOMER = (
    f"""INSERT INTO customers (code, "{NAME}", joined, password_hash) VALUES ('new', 'A', '2024-01-01', 'x')"""
)
SETTINGS = ("--person", "customers", "--public", "products", "--effort", "fast", "--seed", "0")


def empty_shop(database):
    system = database.system
    sql = SHOP.format(
        serial=SERIAL[system],
        binary="bytea" if system == "postgres" else "blob",
        moment="timestamp" if system == "postgres" else "datetime",
        generated="VIRTUAL" if system == "duckdb" else "STORED",
    )
    database.run("CREATE SEQUENCE numbers;\n" * (system == "duckdb") + sql)
    return database


def shop(database, people=120):
    empty_shop(database)
    rng = np.random.default_rng(0)
    prices = rng.integers(100, 5_000, 12) / 100
    database.insert(
        "products", [{"id": at + 1, "name": f"thing {at}", "price": float(one)} for at, one in enumerate(prices)]
    )
    customers = []
    orders = []
    lines = []
    for number in range(1, people + 1):
        joined = datetime.datetime(2020, 1, 1) + datetime.timedelta(int(rng.integers(700)))
        customers.append(
            {
                "id": number,
                "code": f"C{9_999 - 7 * number % 9_999:04d}",
                NAME: "Zqzq" + "".join(rng.choice(list("abcde"), 3)) + " Xw" + "".join(rng.choice(list("fghij"), 2)),
                "email": f"real{number}@mail.test" if number % 7 else None,
                "tier": str(rng.choice(["basic", "plus", "gold"], p=[0.6, 0.3, 0.1])),
                "age": int(rng.integers(18, 80)),
                "joined": joined.date(),
                "password_hash": f"$2b$12$realhash{number:020d}",
                "photo": "realphoto" if number % 2 else None,
                "referred_by": int(rng.integers(1, 20)) if number > 20 and number % 3 == 0 else None,
            }
        )
        for _ in range(rng.poisson(2)):
            placed = joined + datetime.timedelta(seconds=int(rng.integers(10**7)))
            shipped = placed + datetime.timedelta(hours=int(rng.integers(90))) if rng.random() < 0.8 else None
            own = [
                {
                    "order_id": len(orders) + 1,
                    "product_id": int(at) + 1,
                    "qty": int(rng.integers(1, 5)),
                    "price": float(prices[at]),
                }
                for at in rng.choice(12, rng.integers(1, 4), replace=False)
            ]
            total = round(sum(line["qty"] * line["price"] for line in own), 2)
            state = "shipped" if shipped else "open"
            orders.append(
                {
                    "id": len(orders) + 1,
                    "customer_id": number,
                    "placed": placed,
                    "shipped": shipped,
                    "state": state,
                    "total": total,
                }
            )
            lines += own
    for table, rows in [
        ("customers", customers[:20]),
        ("customers", customers[20:]),
        ("order", orders),
        ("lines", lines),
    ]:
        database.insert(table, rows)
    for table in ("products", "customers", "order") * (database.system == "postgres"):
        database.run(f"SELECT setval('{table}_id_seq', 10000)")
    return database
