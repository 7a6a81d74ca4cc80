"""A DAG as written for Kylin itself, and one task of ours that must not be retried."""

import pendulum
from airflow.providers.apache.kylin.hooks.kylin import KylinHook
from airflow.providers.apache.kylin.operators.kylin_cube import KylinCubeOperator
from airflow.sdk import DAG, task
from kylin_go import KylinGoOperator
from kylinpy.exceptions import KylinQueryError
from kylinpy.kylindb import Cursor


def job(command, first, last):
    # The operator reads these in the worker's zone, and sends that wall clock as GMT.
    start, end = (str(pendulum.datetime(2024, 1, day, tz="Asia/Shanghai").int_timestamp * 1000) for day in (first, last))
    return KylinCubeOperator(
        task_id=command, cube="sales", command=command, start_time=start, end_time=end, is_track_job=True, interval=1
    )


@task
def query():
    kylin = KylinHook().get_conn()
    cube = kylin.get_datasource("sales")
    assert ("ORDERS.DT", "DATE") in [(d.name, d.datatype) for d in cube.dimensions]
    assert sorted(kylin.get_all_tables()) == ["ORDERS", "SALES", "STORE"]  # The cube is a table too.
    assert [j.status for j in kylin.list_job()] == ["FINISHED"] * 3
    cursor = Cursor(kylin)
    try:
        cursor.execute("select nothing from orders")
        raise AssertionError("a wrong query was answered")
    except KylinQueryError as error:
        assert "nothing" in str(error).lower()
    cursor.execute("select dt, count(*), sum(price) from orders group by dt order by dt")
    return f"{[s['name'] for s in cube.list_segment()]} {[(d.isoformat(), n, p) for d, n, p in cursor.fetchall()]}"


with DAG(dag_id="through_serve", schedule=None):
    job("build", 4, 5) >> job("refresh", 2, 3) >> job("merge", 1, 5) >> query()
    KylinGoOperator(
        task_id="hopeless",
        command="verify",
        cube="sales",
        start="2030-01-01",
        end="2030-01-02",
        home="{{ var.value.kylin_go_home }}",
        retries=3,
    )
