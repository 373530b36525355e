import random

import pytest

from postbay.mail.reading.compact import compact
from postbay.mail.reading.reply import reply_text

REPLY = "The replacement arrived today.\n\nThank you"
OLD = "Did the parcel arrive?\n\nSupport"
QUOTED = "> Did the parcel arrive?\n>\n> Support"
WHO = "Support <support@example.com>"

ATTRIBUTIONS = [
    f"On Mon, Mar 2, 2026 at 9:14\u202fAM {WHO} wrote:",
    "On Mon, Mar 2, 2026 at 9:14 AM Example Customer Support <\nsupport@example.com> wrote:",
    "On Mon, Mar 2, 2026 at 9:14 AM Customer Support <support@example.com>\nwrote:",
    "On 3/2/26 09:14, Support wrote:",
    f"On Monday, March 2nd, 2026 at 9:14 AM, {WHO} wrote:",
    f"---- On Mon, 02 Mar 2026 09:14:00 +0100 {WHO} wrote ---",
    f"Am Mo., 2. März 2026 um 09:14 Uhr schrieb {WHO}:",
    "Am 02.03.26 um 09:14 schrieb Support:",
    f"{WHO} schrieb am Mo., 2. März 2026,\n09:14:",
    f"{WHO} hat am 02.03.2026 09:14 CET geschrieben:",
    f"Le lun. 2 mars 2026 à 09:14, {WHO} a\nécrit :",
    "Le 02/03/2026 à 09:14, Support a écrit\xa0:",
    "El lun, 2 mar 2026 a las 9:14, Support (<support@example.com>) escribió:",
    f"Em seg., 2 de mar. de 2026 às 09:14, {WHO}\nescreveu:",
    f"Il giorno lun 2 mar 2026 alle ore 09:14 {WHO} ha scritto:",
    f"Op ma 2 mrt 2026 om 09:14 schreef {WHO}:",
    f"Den mån 2 mars 2026 kl 09:14 skrev {WHO}:",
    f"man. 2. mar. 2026 kl. 09.14 skrev {WHO}:",
    "ma 2.3.2026 klo 9.14 Support (support@example.com) kirjoitti:",
    f"pon., 2 mar 2026 o 09:14 {WHO} napisał(a):",
    f"po 2. 3. 2026 v 9:14 odesílatel {WHO} napsal:",
    f"{WHO} ezt írta (időpont: 2026. márc. 2., H, 9:14):",
    f"În lun., 2 mar. 2026 la 09:14, {WHO} a scris:",
    f"{WHO}, 2 Mar 2026 Pzt, 09:14 tarihinde şunu yazdı:",
    f"Στις Δευ 2 Μαρ 2026 στις 9:14 π.μ., ο/η {WHO} έγραψε:",
    f"пн, 2 мар. 2026\u202fг. в 09:14, {WHO}:",
    "02.03.2026 09:14, Support пишет:",
    f"пн, 2 бер. 2026 р. о 09:14 {WHO} пише:",
    f"2026年3月2日(月) 9:14 {WHO}:",
    f"2026/03/02 9:14、{WHO}のメール:",
    f"{WHO} 于2026年3月2日周一 09:14写道：",
    '在 2026-03-02 09:14:00，"Support" <support@example.com> 写道：',
    f"2026년 3월 2일 (월) 오전 9:14, {WHO}님이 작성:",
    f"Pada Sen, 2 Mar 2026 pukul 09.14 {WHO} menulis:",
    f"Vào Th 2, 2 thg 3, 2026 vào lúc 09:14 {WHO} đã viết:",
    "\u202bבתאריך יום ב׳, 2 במרץ 2026 ב-9:14 מאת \u202aSupport\u202c\u200f "
    "<\u202asupport@example.com\u202c\u200f>:\u202c",
    f"في الاثنين، 2 مارس 2026 في 9:14 ص تمت كتابة ما يلي بواسطة {WHO}:",
    f"في الاثنين، ٢ مارس ٢٠٢٦ في ٩:١٤ ص، كتب {WHO}:",
    f"ในวันที่ จ. 2 มี.ค. 2026 เวลา 09:14 {WHO} เขียนว่า:",
]
HEADER_BLOCKS = [
    f"________________________________\nFrom: {WHO}\nSent: Monday, March 2, 2026 9:14 AM\nTo: c@example.org\n"
    "Subject: Parcel",
    f'From: {WHO}\nDate: Monday, 2 March 2026 at 09:14\nTo: "Customer" <c@example.org>\nSubject: Parcel',
    f"-----Ursprüngliche Nachricht-----\nVon: {WHO}\nGesendet: Montag, 2. März 2026 09:14\nBetreff: Paket",
    "De\xa0: Support\nEnvoyé\xa0: lundi 2 mars 2026 09:14\nÀ\xa0: Client\nObjet\xa0: Colis",
    f"Lähettäjä: {WHO}\nLähetetty: maanantai 2. maaliskuuta 2026 9.14\nVastaanottaja: A\nAihe: Paketti",
    f"发件人： {WHO}\n发送时间： 2026-03-02 09:14\n收件人： c\n主题： 包裹",
    f"差出人: {WHO}\n送信日時: 2026年3月2日 9:14\n宛先: c\n件名: 荷物",
    f"보낸 사람: {WHO}\n보낸 날짜: 2026년 3월 2일 월요일 오전 9:14\n받는 사람: c\n제목: 소포",
    f"----- Mail original -----\nDe: {WHO}\nÀ: c@example.org\n"
    "Envoyé: Lundi 2 Mars 2026 09:14:00\nObjet: Colis",
    f"-------- Original message --------From: {WHO} Date: 3/2/26 9:14 AM (GMT+01:00) To: c@example.org",
]


@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
@pytest.mark.parametrize("history", [QUOTED, OLD], ids=["marked", "unmarked"])
def test_history_after_an_attribution_is_dropped(attribution, history):
    assert reply_text(f"{REPLY}\n\n{attribution}\n\n{history}\n", None) == REPLY


@pytest.mark.parametrize("block", HEADER_BLOCKS)
def test_history_after_a_header_block_is_dropped(block):
    assert reply_text(f"{REPLY}\n\n{block}\n\n{OLD}\n", None) == REPLY


@pytest.mark.parametrize(
    "attribution",
    [f"{WHO} writes:", "Support wrote:", f"Quoting {WHO}:", "Support wrote on 02/03/2026 09:14:"],
)
def test_a_short_attribution_goes_with_its_marked_quote(attribution):
    assert reply_text(f"{REPLY}\n\n{attribution}\n{QUOTED}", None) == REPLY


ON = ATTRIBUTIONS[0]
KEPT_WHOLE = {
    "inline answers": f"Hello,\n\n{ON}\n> Which size?\n\nLarge.\n\n> Which colour?\n\nGreen.",
    "one answer after a greeting": f"Hello,\n\n{ON}\n> Which size?\n\nLarge.",
    "answers typed into the history": f"My answers are in red.\n\n{HEADER_BLOCKS[0]}\n\nWhich size? Large.",
    "an answer below unmarked history": f"{HEADER_BLOCKS[0]}\n\n{OLD}\n\nYes, it did.",
    "only a quote": f"{ON}\n{QUOTED}",
    "a forward": f"FYI\n\n---------- Forwarded message ---------\n"
    f"{HEADER_BLOCKS[1]}\n\nYes\n\n{ON}\n{QUOTED}",
    "an Apple forward": f"FYI\n\n> Begin forwarded message:\n>\n> From: {WHO}\n>\n{QUOTED}",
    "an iPhone forward": f"FYI\n\nBegin forwarded message:\n\n> From: {WHO}\n>\n{QUOTED}",
    "a timetable": "Your trip\n\nFrom: Lyon\nTo: Paris\nDate: 2 March 2026 09:14\n\nSeat 12",
    "a contact form": f"New enquiry\n\nFrom: {WHO}\nSubject: Prices\n\nHow much is it?",
    "pasted headers": f"These are the headers:\n\n{HEADER_BLOCKS[1]}\n\nCan you trace it?",
    "a shown error": "It fails with:\n\n> no such file\n> exit 1\n> giving up",
    "a Python session": "Try this\n\n>>> import os\n>>> os.sep\n>>> exit()",
    "a story": "Hello\n\nOn 2 March 2026 at 09:14, the customer wrote:\n\nIt broke.\n\nPlease refund it.",
    "a report": "Hello\n\nI wrote to support@example.com on 2 March 2026 at 09:14:\n\nIt broke.\n\nHelp!.",
    "a citation": "I agree. This is what the auditor wrote:\n\n> All is well.\n> No findings.\n> Signed.",
    "a log": "Look\n\n2026-03-02 09:14 rejected <c@example.org>:\nmailbox full\n\nWhy?",
    "a comparison": "We need a version that is\n>= 3.2",
}


@pytest.mark.parametrize("text", KEPT_WHOLE.values(), ids=KEPT_WHOLE)
def test_real_text_is_kept(text):
    assert reply_text(text, None) == text


def test_a_bottom_reply_is_kept():
    assert reply_text(f"{ON}\n{QUOTED}\n\n{REPLY}", None) == REPLY


def test_a_signature_below_the_history_is_kept():
    assert reply_text(f"Yes.\n\n{ON}\n{QUOTED}\n\n-- \nSales", None) == "Yes.\n\n-- \nSales"


def test_the_unanswered_rest_of_an_inline_reply_is_dropped():
    answered = f"{ON}\n> Which size?\n\nLarge."
    assert reply_text(f"{answered}\n\n> Regards\n> Support", None) == answered


@pytest.mark.parametrize(
    "subject", ["FW: Parcel", "WG: Parcel", "[External] Fwd: Parcel", "EXTERNAL: FW: Parcel", "转发：Parcel"]
)
def test_the_subject_tells_an_outlook_forward_from_a_reply(subject):
    text = f"Please handle this.\n\n{HEADER_BLOCKS[0]}\n\n{OLD}"
    assert reply_text(text, None, subject) == compact(text, None, subject).text == text
    assert reply_text(text, None, f"RE: {subject}") == "Please handle this."


@pytest.mark.parametrize("subject", ["Parcel", "Contact form: Parcel", "[Case 5] Parcel"])
@pytest.mark.parametrize("shown", [f"{HEADER_BLOCKS[1]}\n\n{OLD}", f"{ON}\n\n{OLD}", QUOTED])
def test_mail_that_answers_nothing_keeps_what_only_looks_like_history(subject, shown):
    text = f"There is a new message.\n\n{shown}"
    assert reply_text(text, None, subject) == compact(text, None, subject).text == text
    assert reply_text(text, None, f"*EXT* Re[2]: {subject}") == "There is a new message."


def test_an_attributed_and_marked_quote_is_history_under_a_new_subject():
    assert reply_text(f"{REPLY}\n\n{ON}\n{QUOTED}", None, "Something else") == REPLY


@pytest.mark.parametrize(
    "own",
    [
        "Look.\n\nFrom: b@example.net\nDate: 1 March 2026 08:00\nSubject: Locked\n\nPay\n\nIs it real?",
        "The log says\n\n> no such file\n> exit 1",
    ],
)
def test_what_is_pasted_above_the_history_is_kept(own):
    assert reply_text(f"{own}\n\n{ON}\n{QUOTED}", None, "Re: Parcel") == own


def test_one_shared_word_does_not_make_a_pasted_message_history():
    pasted = "From: b@example.net\nDate: 1 March 2026 08:00\nSubject: Your account is locked\n\nPay"
    text = f"I got this.\n\n{pasted}\n\nIs it from you?"
    assert reply_text(text, None, "Re: Your order 1234") == text


def test_a_short_quote_without_an_attribution_is_the_writers_own():
    html = '<div>I disagree with this</div><blockquote class="gmail_quote">Due in 10 days</blockquote>'
    assert reply_text(None, html, "Re: Contract") == "I disagree with this\n\n> Due in 10 days"


def test_ruled_off_history_is_dropped_though_the_subject_was_changed():
    assert reply_text(f"{REPLY}\n\n{HEADER_BLOCKS[0]}\n\n{OLD}", None, "RE: Something else") == REPLY


@pytest.mark.parametrize(
    ("own", "points"),
    [
        ("Do you have it in blue?", False),
        ("Je le prends en rouge.", False),
        ("Hello,\n\nIn blue.", True),
        ("Mes réponses en rouge.", True),
    ],
)
def test_a_colour_points_into_the_history_only_when_it_describes_answers(own, points):
    text = f"{own}\n\n{HEADER_BLOCKS[0]}\n\n{OLD}"
    assert reply_text(text, None) == (text if points else own)


def test_vs_answers_in_finnish_and_forwards_in_danish():
    assert reply_text(f"{REPLY}\n\n{HEADER_BLOCKS[4]}\n\n{OLD}", None, "VS: Paketti") == REPLY
    danish = f"Se her\n\nFra: {WHO}\nSendt: 2. marts 2026 09:14\nEmne: Pakke\n\n{OLD}"
    assert reply_text(danish, None, "VS: Pakke") == danish


ON_HTML = (
    'On Mon, Mar 2, 2026 at 9:14 AM Support &lt;<a href="mailto:support@example.com">support@example.com</a>'
    "&gt; wrote:"
)
HEADERS_HTML = (
    "<b>From:</b> Support &lt;support@example.com&gt;<br>\n<b>Sent:</b> Monday, March 2, 2026 9:14 AM<br>\n"
    "<b>To:</b> Customer<br>\n<b>Subject:</b> Parcel"
)
OLD_HTML = '<div>Did the <a href="https://example.com/track">parcel</a> arrive?</div>'
HTML_HISTORIES = {
    "Gmail": f'<br><div class="gmail_quote"><div class="gmail_attr">{ON_HTML}<br></div>'
    f'<blockquote class="gmail_quote" style="margin:0 0 0 .8ex">{OLD_HTML}</blockquote></div>',
    "Apple Mail": f'<div><br><blockquote type="cite"><div>{ON_HTML}</div><br>{OLD_HTML}</blockquote></div>',
    "iPhone": f'<div><blockquote type="cite">{ON_HTML}<br><br></blockquote></div>'
    f'<blockquote type="cite"><div>\ufeff{OLD_HTML}</div></blockquote>',
    "Thunderbird": '<div class="moz-cite-prefix">On 3/2/26 09:14, Support\n wrote:<br></div>'
    f'<blockquote type="cite" cite="mid:1@example.com">{OLD_HTML}</blockquote>',
    "Outlook desktop": '<p class=MsoNormal><o:p>&nbsp;</o:p></p><div style="border-top:solid #E1E1E1 1.0pt">'
    f"<p class=MsoNormal>{HEADERS_HTML}<o:p></o:p></p></div>{OLD_HTML}",
    "Outlook web": f'<div id="appendonsend"></div><hr><div id="divRplyFwdMsg"><font>{HEADERS_HTML}</font>'
    f"<div>&nbsp;</div></div>{OLD_HTML}",
    "Yahoo": '<div class="yahoo_quoted"><div><div>On Monday, March 2, 2026 at 09:14:00 AM GMT+1, Support '
    f"&lt;support@example.com&gt; wrote: </div><div><br></div>{OLD_HTML}</div></div>",
    "Proton": f'<div class="protonmail_quote">{ON_HTML}<br><blockquote class="protonmail_quote" type="cite">'
    f"{OLD_HTML}</blockquote><br></div>",
    "Zoho": '<div class="zmail_extra"><div>---- On Mon, 02 Mar 2026 09:14:00 +0100 <b>Support &lt;support@'
    f'example.com&gt;</b> wrote ---<br></div><blockquote id="blockquote_zmail">{OLD_HTML}</blockquote></div>',
    "Zimbra": f'<hr id="zwchr"><div data-marker="__HEADERS__">{HEADERS_HTML}</div><div><br></div>{OLD_HTML}',
    "Roundcube": f'<p id="reply-intro">On 2026-03-02 09:14, Support wrote:</p>'
    f"<blockquote>{OLD_HTML}</blockquote>",
    "Notes": "<table><tr><td>From:<td>Support &lt;support@example.com&gt;<tr><td>To:<td>Customer"
    f"<tr><td>Date:<td>02/03/2026 09:14<tr><td>Subject:<td>Parcel</table><hr>{OLD_HTML}",
}


@pytest.mark.parametrize("history", HTML_HISTORIES.values(), ids=HTML_HISTORIES)
def test_history_is_dropped_from_html(history):
    html = f"<div>The replacement arrived today.</div><div><br></div><div>Thank you</div>{history}"
    body = compact(None, html)
    assert reply_text(None, html) == body.text == REPLY
    assert body.links == []
    assert body.quoted_chars_removed > len("Did the parcel arrive?")


def test_inline_answers_in_html_keep_their_questions():
    html = (
        '<blockquote type="cite">Which size?</blockquote><div>Large.</div>'
        '<blockquote type="cite">Which colour?</blockquote><div>Green.</div>'
    )
    assert reply_text(None, html) == "> Which size?\n\nLarge.\n\n> Which colour?\n\nGreen."


def test_an_indented_passage_is_no_history():
    html = "<p>Our terms</p><blockquote><p>One</p><p>Two</p><p>Three</p></blockquote>"
    assert reply_text(None, html, "Re: Terms") == "Our terms\n\nOne\n\nTwo\n\nThree"


def test_a_message_without_a_body_has_no_reply_text():
    assert reply_text(None, None) is None


def test_no_mix_of_marked_quotes_and_own_lines_loses_an_own_line():
    chance = random.Random(1)
    for _ in range(1500):
        own = [f"Answer number {n}{chance.choice('.:!, ')}".strip() for n in range(chance.randint(1, 4))]
        quotes = [f"{chance.choice(['', chance.choice(ATTRIBUTIONS)])}\n{QUOTED}" for _ in range(3)]
        parts = own + quotes[: chance.randint(0, 3)]
        chance.shuffle(parts)
        text = "".join(part + chance.choice(["\n", "\n\n"]) for part in parts)
        kept = reply_text(text, None).split("\n")
        assert all(line in kept for line in own), text
