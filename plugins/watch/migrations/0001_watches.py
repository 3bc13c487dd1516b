"""The watches that are waiting for their threshold."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        create table vaultline.watches (
            agent text not null,
            chat text not null,
            number int not null,  -- counts up in each chat, and is never used again
            sender text not null,
            condition jsonb not null,
            expires_at timestamptz not null,
            primary key (agent, chat, number)
        )
    """)
