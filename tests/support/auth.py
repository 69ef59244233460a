"""Airflow's simple auth manager has no rights by DAG, so the tests of those add some."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class ByDagPrefix(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **request):
        is_theirs = user.get_name() == "admin" or not (details and details.id) or details.id.startswith(user.get_name())
        return is_theirs and super().is_authorized_dag(user=user, details=details, **request)
