"""Each confirmed post and how far it got."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        create table vaultline.x_posts (
            id text primary key,
            vault text not null,
            digest text not null,  -- of the text, which is not kept
            -- It becomes 'unknown' before it is sent, so a crash cannot send it twice.
            status text not null default 'queued'
                check (status in ('queued', 'unknown', 'posted', 'failed')),
            outcome text,  -- what the chat is told
            created_at timestamptz not null default now()
        );
        create index x_posts_by_vault on vaultline.x_posts (vault, created_at);
    """)
