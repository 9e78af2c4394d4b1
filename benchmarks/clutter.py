"""What mail clients and hasty fingers do to a message. All of it is model-written."""

import html
import random
import re
import textwrap
from collections.abc import Callable
from string import ascii_lowercase

Clutter = Callable[[str, random.Random], str]

PEOPLE = ("Anna Berg", "Tomás Ruiz", "Priya Nair", "John O'Neill", "Mei Chen", "Karl-Heinz Vogt")
ANSWERS = (
    "Thanks for getting in touch. Your password has been reset and you can sign in again.",
    "Your order has left our warehouse and should reach you within five working days.",
    "We have moved the money to your savings account, and your balance is up to date.",
    "Your bill is due on the 3rd. You can pay it in the app, or in monthly instalments.",
)
DISCLAIMERS = (
    "This email and any attachments are confidential and intended solely for the addressee. If you "
    "have received it in error, please notify the sender and delete it.",
    "CONFIDENTIALITY NOTICE: The contents of this message may be legally privileged. Any "
    "unauthorized use, disclosure or copying is strictly prohibited.",
)


def _quoted(text: str) -> str:
    return textwrap.indent(text, "> ", lambda line: True)


def _answer(rng: random.Random) -> str:
    return f"Hello,\n\n{textwrap.fill(rng.choice(ANSWERS), 70)}\n\nBest regards,\nThe Support Team"


def gmail_reply(text: str, rng: random.Random) -> str:
    wrote = "On Mon, Mar 3, 2025 at 9:14 AM Customer Support <\nsupport@example.com> wrote:"
    return f"{text}\n\n{wrote}\n\n{_quoted(_answer(rng))}\n>\n"


def outlook_reply(text: str, rng: random.Random) -> str:
    header = (
        "From: Support <support@example.com>\nSent: Monday, March 3, 2025 9:14 AM\n"
        f"To: {rng.choice(PEOPLE)} <customer@example.org>\nSubject: RE: Your request 48213"
    )
    return f"{text}\n\n{'_' * 32}\n{header}\n\n{_answer(rng)}".replace("\n", "\r\n")


def letter(text: str, rng: random.Random) -> str:
    hello = rng.choice(("Hi,", "Hello team,", "Dear Sir or Madam,", "Good morning"))
    bye = rng.choice(("Kind regards,", "Thanks,", "Best wishes", "Many thanks"))
    card = "Office Manager | Example Trading Ltd\nTel +44 20 7946 0100 | www.example.com"
    return f"{hello}\n\n{text}\n\n{bye}\n{rng.choice(PEOPLE)}\n{card}\n\n{rng.choice(DISCLAIMERS)}"


def gmail_html(text: str, rng: random.Random) -> str:
    return (
        f'<div dir="ltr">{html.escape(text)}<br clear="all"><div><br></div></div><br>'
        '<div class="gmail_quote"><div dir="ltr" class="gmail_attr">On Mon, Mar 3, 2025 at 9:14'
        '\u202fAM Support &lt;<a href="mailto:support@example.com">support@example.com</a>&gt;'
        ' wrote:<br></div><blockquote class="gmail_quote" style="margin:0px 0px 0px 0.8ex">'
        f"{rng.choice(ANSWERS)}</blockquote></div>"
    )


def full_width(text: str, rng: random.Random) -> str:
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


def german_reply(text: str, rng: random.Random) -> str:
    wrote = "Am 03.03.2025 um 09:14 schrieb Kundendienst <hilfe@example.de>:"
    signed = f"Mit freundlichen Grüßen\n{rng.choice(PEOPLE)}"
    return f"Guten Tag,\n\n{text}\n\n{signed}\n\n{wrote}\n{_quoted(_answer(rng))}"


def iphone_reply(text: str, rng: random.Random) -> str:
    wrote = "On 3 Mar 2025, at 09:14, Support <support@example.com> wrote:"
    return f"{text}\n\nSent from my iPhone\n\n" + _quoted(f"{wrote}\n\n\ufeff{_answer(rng)}")


def thunderbird_below(text: str, rng: random.Random) -> str:
    card = f"-- \n{rng.choice(PEOPLE)}\nhttps://example.org/~me\nThere is no place like home."
    return f"On 03/03/2025 09:14, Support wrote:\n{_quoted(_answer(rng))}\n\n{text}\n\n{card}\n"


def outlook_html(text: str, rng: random.Random) -> str:
    def paragraphs(*texts: str) -> str:
        return "\n".join(f'<p class="MsoNormal">{each}<o:p></o:p></p>' for each in texts)

    name = html.escape(rng.choice(PEOPLE))
    own = paragraphs("Hi Support,", "&nbsp;", html.escape(text), "&nbsp;", "Regards", name)
    header = paragraphs(
        "<b>From:</b> Support &lt;support@example.com&gt;<br>\n<b>Sent:</b> 03 March 2025 09:14<br>"
        f"\n<b>To:</b> {name}<br>\n<b>Subject:</b> Your request"
    )
    return (
        '<html xmlns:o="urn:schemas-microsoft-com:office:office">\n<head>\n<meta name="Generator" '
        'content="Microsoft Word 15">\n<style><!--\np.MsoNormal {margin:0cm;}\n--></style><!--[if'
        ' gte mso 9]><xml>\n<o:shapedefaults v:ext="edit" />\n</xml><![endif]-->\n</head>\n<body>\n'
        f'<div class="WordSection1">\n{own}\n<div style="border-top:solid #E1E1E1 1.0pt">'
        f"\n{header}\n</div>\n{paragraphs(rng.choice(ANSWERS))}\n</div>\n</body>\n</html>\n"
    )


def gateway(text: str, rng: random.Random) -> str:
    caution = (
        "CAUTION: This email originated from outside of the organization. Do not click links or "
        "open attachments unless you recognize the sender and know the content is safe."
    )
    card = f"{rng.choice(PEOPLE)}\nSenior Buyer\nExample plc\nM: 07700 900123\n[cid:image001.png]"
    legal = "Example Foods plc is registered in England, no. 0123456. Registered office: 1 High St."
    return f"{caution}\n\n{text}\n\n{card}\n\n{legal}"


def bare_forward(text: str, rng: random.Random) -> str:
    header = (
        f"From: {rng.choice(PEOPLE)} <customer@example.org>\nDate: Mon, Mar 3, 2025 at 9:14 AM\n"
        "Subject:\nTo: <sales@example.com>"
    )
    return f"FYI\n\n---------- Forwarded message ---------\n{header}\n\n\n{text}\n\nCheers\nAnna"


def french_reply(text: str, rng: random.Random) -> str:
    header = (
        "De\xa0: Service client <aide@example.fr>\nEnvoyé\xa0: lundi 3 mars 2025 09:14\n"
        "À\xa0: client@example.org\nObjet\xa0: RE: Votre demande"
    )
    signed = f"Cordialement,\n{rng.choice(PEOPLE)}\n\nEnvoyé depuis mon mobile"
    return f"Bonjour Madame,\n\n{text}\n\n{signed}\n\n{header}\n\n{_answer(rng)}"


def help_desk(text: str, rng: random.Random) -> str:
    ticket = (
        "##- Please type your reply above this line -##\n\nYour request (48213) has been updated."
        f"\n\n{_answer(rng)}"
    )
    wrote = "On Monday, March 3, 2025, 09:14:02 AM GMT, Support <support@example.com> wrote: "
    return f"{text}\n\nSent from Yahoo Mail for Android\n\n  {wrote}\n\n{ticket}"


def one_line(text: str, rng: random.Random) -> str:
    """As a chat widget or a web form sends it."""
    hello = rng.choice(("Hi there,", "Hello!", "Good afternoon,", "Hey team,"))
    bye = rng.choice(("Thanks, Anna", "Thank you!", "Regards, John Smith"))
    return f"{hello} {text}{'' if text.endswith(tuple('.?!')) else '.'} {bye}"


DEVELOPED_ON: dict[str, Clutter] = {
    "Gmail's reply": gmail_reply,
    "Outlook's reply": outlook_reply,
    "Greeting, signature and disclaimer": letter,
    "Gmail's HTML": gmail_html,
    "Full-width letters": full_width,
    "A German letter and reply": german_reply,
    "Courtesies on the same line": one_line,
}
HELD_OUT: dict[str, Clutter] = {
    "An iPhone's reply": iphone_reply,
    "Thunderbird, answered below the quote": thunderbird_below,
    "Outlook's HTML": outlook_html,
    "A gateway's banner, and a card with no sign-off": gateway,
    "A forward that says only FYI": bare_forward,
    "A French letter and Outlook reply": french_reply,
    "Yahoo's reply to a help desk": help_desk,
}

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def _beside(letter: str, rng: random.Random) -> str:
    row = next(row for row in _KEY_ROWS if letter.lower() in row)
    at = row.index(letter.lower())
    return rng.choice(row[max(at - 1, 0) : at] + row[at + 1 : at + 2])


def _typo(edit: Callable[[str, int, random.Random], str]) -> Clutter:
    def mistype(text: str, rng: random.Random) -> str:
        word = max(re.finditer("[A-Za-z]+", text), key=lambda found: len(found[0]), default=None)
        if word is None or len(word[0]) < 4:
            return text
        typed = edit(word[0], rng.randrange(1, len(word[0]) - 1), rng)
        typed = typed.upper() if word[0].isupper() else typed
        return text[: word.start()] + typed + text[word.end() :]

    return mistype


TYPOS: dict[str, Clutter] = {
    "A letter dropped": _typo(lambda w, i, rng: w[:i] + w[i + 1 :]),
    "Two letters swapped": _typo(lambda w, i, rng: w[:i] + w[i + 1] + w[i] + w[i + 2 :]),
    "The next key hit": _typo(lambda w, i, rng: w[:i] + _beside(w[i], rng) + w[i + 1 :]),
    "A letter added": _typo(lambda w, i, rng: w[:i] + rng.choice(ascii_lowercase) + w[i:]),
}
