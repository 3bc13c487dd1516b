"""The plugin that the transcripts talk to. It knows nothing of any transport."""

from bridge import Button, Effect, Plugin, Rest, Role, Text, Turn

plugin = Plugin("lunch", "Lunch.")


@plugin.action()
async def place(turn: Turn, args):
    orders = turn.state("lunch")
    orders.set(turn.chat.id, [*await orders.get(turn.chat.id, []), args["dish"]])
    return [f"Ordered {args['dish']}.", "Enjoy."]


@plugin.command(effect=Effect.PROPOSES)
async def lunch_order(turn: Turn, dish: Rest):
    """Order a dish."""
    return turn.propose(place, {"dish": dish}, f"Order {dish}?")


@plugin.command()
async def lunch_list(turn: Turn):
    """List the orders."""
    dishes = await turn.state("lunch").get(turn.chat.id, ["nothing"])
    return Text(f"So far: {', '.join(dishes)}", [Button("Soup", "/lunch order soup")])


@plugin.command(role=Role.ADMIN, effect=Effect.CONTROLS)
async def lunch_close(turn: Turn):
    """Close the kitchen."""
    return "Closed."


@plugin.command()
async def lunch_burn(turn: Turn):
    raise RuntimeError
