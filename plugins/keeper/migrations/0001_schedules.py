"""The timers on which owners have asked the keeper to run."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        create table vaultline.keeper_schedules (
            vault text primary key,
            seconds int not null,
            chat jsonb not null,
            owner text not null,  -- it ends when the vault has another
            confirmed_by text not null,
            next_at timestamptz not null default now(),
            trouble text not null default ''  -- the last alert, so that it is not repeated
        )
    """)
