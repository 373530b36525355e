"""What mail clients write around quoted and forwarded mail. Entries are lower case, `|` between them."""

from typing import NamedTuple


class Language(NamedTuple):
    wrote: str  # the verb of "On ..., someone wrote:"
    sender: str  # the labels of a header block
    date: str
    to: str
    subject: str
    original: str  # "-----Original Message-----"
    forwarded: str  # "Begin forwarded message:"
    forward_prefix: str  # of a subject
    look_below: str  # says that answers were typed into the quote


# fmt: off
LANGUAGES = {
    "Arabic": Language(
        "كتب|تمت كتابة ما يلي", "من", "التاريخ|تاريخ الإرسال|تم الإرسال|أرسلت", "إلى", "الموضوع",
        "الرسالة الأصلية|رسالة أصلية", "رسالة معاد توجيهها|الرسالة المعاد توجيهها", "إعادة توجيه",
        "ردودي أدناه"),
    "Bulgarian": Language(
        "написа", "от", "изпратено|дата", "до", "тема|относно",
        "оригинално съобщение|оригинално писмо", "препратено съобщение", "препр", "отговорите са по-долу"),
    "Catalan": Language(
        "va escriure|ha escrit", "de", "enviat|enviat el|data", "per a|a", "tema|assumpte",
        "missatge original", "missatge reenviat|inici del missatge reenviat", "rv", "respostes a sota"),
    "Chinese": Language(
        "写道|寫道", "发件人|寄件者|寄件人", "发送时间|日期|时间|寄件日期|傳送時間|已傳送", "收件人|收件者",
        "主题|主旨|主題", "原始邮件|原始郵件|邮件原件|回复的原邮件|原始訊息",
        "转发的邮件|转发邮件|已转发邮件|下面是被转发的邮件|轉寄的郵件|轉寄郵件|開始轉寄郵件", "转发|轉寄",
        "见下|見下|红色字|红字|紅字"),
    "Croatian, Serbian": Language(
        "je napisao|napisao je|napisala je|napisao/la je|je napisao/la|је написао/ла", "šalje|od",
        "poslano|poslato|datum", "prima|za", "predmet|naslov", "izvorna poruka|originalna poruka",
        "proslijeđena poruka|prosleđena poruka", "proslj", "odgovori ispod"),
    "Czech": Language(
        "napsal|napsala|napsal(a)", "od", "odesláno|datum", "komu", "předmět",
        "původní zpráva|původní e-mail", "přeposlaná zpráva|začátek přeposílané zprávy", "fw",
        "viz níže|odpovědi níže"),
    "Danish": Language(
        "skrev", "fra", "sendt|dato", "til", "emne",
        "oprindelig meddelelse|oprindelig besked|original besked",
        "videresendt meddelelse|videresendt mail|start på videresendt besked", "vs",
        "svar nedenfor|med rødt"),
    "Dutch": Language(
        "schreef|het volgende geschreven|geschreven", "van", "verzonden|datum", "aan", "onderwerp",
        "oorspronkelijk bericht|origineel bericht", "doorgestuurd bericht|begin doorgestuurd bericht",
        "doorst", "zie hieronder|antwoorden hieronder|in het rood|in het blauw"),
    "English": Language(
        "wrote|writes|sent", "from", "sent|date", "to", "subject",
        "original message|reply message|original email|replied message",
        "forwarded message|begin forwarded message|forwarded email|start of forwarded message", "fw|fwd",
        "inline|in-line|in line below|see below|answers below|comments below|responses below|"
        "replies below|notes below|answered below|replied below|responded below|answers are below|"
        "comments are below|responses are below|in red|in blue|in green|in bold|in caps"),
    "Estonian": Language(
        "kirjutas", "saatja", "saadetud|kuupäev", "adressaat|saaja", "teema", "algne sõnum|algsõnum",
        "edastatud sõnum|edastatud kiri", "ed", "vastused allpool"),
    "Finnish": Language(
        "kirjoitti", "lähettäjä", "lähetetty|päiväys|päivämäärä", "vastaanottaja", "aihe",
        "alkuperäinen viesti", "välitetty viesti|edelleenlähetetty viesti|välitetty viesti alkaa", "vl",
        "vastaukset alla|punaisella"),
    "French": Language(
        "a écrit", "de|expéditeur", "envoyé|envoyé le|date|message du", "à|pour|destinataire", "objet|sujet",
        "message d'origine|message d’origine|message original|mail original|e-mail d'origine",
        "message transféré|début du message réexpédié|début du message transféré|mail transféré", "tr",
        "voir ci-dessous|réponses ci-dessous|commentaires ci-dessous|dans le texte|en rouge|en bleu"),
    "German": Language(
        "schrieb|geschrieben", "von", "gesendet|datum", "an", "betreff",
        "ursprüngliche nachricht|original-nachricht|originalnachricht",
        "weitergeleitete nachricht|anfang der weitergeleiteten nachricht", "wg",
        "siehe unten|antworten unten|kommentare unten|unten im text|in rot|in blau"),
    "Greek": Language(
        "έγραψε", "από", "στάλθηκε|αποστολή|ημερομηνία", "προς", "θέμα", "αρχικό μήνυμα",
        "προωθημένο μήνυμα|αρχή προωθημένου μηνύματος", "πρθ", "απαντήσεις παρακάτω"),
    "Hebrew": Language(
        "כתב|כתבה|כתב/ה|מאת", "מאת", "נשלח|תאריך", "אל", "נושא", "הודעה מקורית", "הודעה שהועברה",
        "הועבר", "תשובות למטה"),
    "Hindi": Language(
        "ने लिखा", "प्रेषक", "भेजा गया|दिनांक|तारीख", "प्रति", "विषय", "मूल संदेश", "अग्रेषित संदेश",
        "अग्रेषित", "उत्तर नीचे"),
    "Hungarian": Language(
        "ezt írta|írta", "feladó", "elküldve|küldve|dátum", "címzett", "tárgy", "eredeti üzenet",
        "továbbított üzenet|továbbított levél", "továbbítás", "válaszok lent|pirossal"),
    "Indonesian": Language(
        "menulis", "dari", "dikirim|terkirim|tanggal", "kepada|ke", "subjek|perihal", "pesan asli",
        "pesan terusan|pesan yang diteruskan", "trs", "jawaban di bawah"),
    "Italian": Language(
        "ha scritto", "da", "inviato|data", "a", "oggetto", "messaggio originale",
        "messaggio inoltrato|inizio messaggio inoltrato", "i",
        "vedi sotto|risposte sotto|risposte in linea|in rosso"),
    "Japanese": Language(
        "書きました|のメール|のメッセージ", "差出人|送信者", "送信日時|日時|日付", "宛先", "件名",
        "元のメッセージ|オリジナルメッセージ", "転送メッセージ|転送されたメッセージ", "転送",
        "インライン|赤字で"),
    "Korean": Language(
        "작성", "보낸 사람|보낸사람", "보낸 날짜|보낸날짜|날짜", "받는 사람|받는사람", "제목",
        "원본 메시지|원본 메일", "전달된 메시지|전달된 메일", "전달", "아래 답변|빨간색으로"),
    "Latvian": Language(
        "rakstīja", "no", "nosūtīts|datums", "kam", "tēma", "sākotnējais ziņojums",
        "pārsūtītais ziņojums", "pārs", "atbildes zemāk"),
    "Lithuanian": Language(
        "rašė", "nuo", "išsiųsta|data", "kam", "tema", "pradinis laiškas", "persiųstas laiškas", "fw",
        "atsakymai žemiau"),
    "Norwegian": Language(
        "skrev", "fra", "sendt|dato", "til", "emne", "opprinnelig melding", "videresendt melding", "vs",
        "svar under|i rødt"),
    "Polish": Language(
        "napisał|napisała|napisał(a)|pisze", "od|nadawca", "wysłano|wysłane|data", "do|adresat", "temat",
        "oryginalna wiadomość|wiadomość oryginalna",
        "przekazana wiadomość|wiadomość przekazana dalej|początek przekazywanej wiadomości", "pd",
        "odpowiedzi poniżej|na czerwono"),
    "Portuguese": Language(
        "escreveu", "de", "enviado|enviada|enviada em|enviado em|data", "para", "assunto",
        "mensagem original",
        "mensagem encaminhada|mensagem reencaminhada|início da mensagem encaminhada", "enc",
        "respostas abaixo|comentários abaixo|veja abaixo|em vermelho|em azul"),
    "Romanian": Language(
        "a scris", "de la", "trimis|dată|data", "către", "subiect", "mesaj original",
        "mesaj redirecționat", "redir", "răspunsurile mai jos|cu roșu"),
    "Russian": Language(
        "написал|написала|написал(а)|пишет", "от|от кого", "отправлено|дата", "кому", "тема",
        "исходное сообщение", "пересылаемое сообщение|пересланное сообщение|перенаправленное сообщение|"
        "начало переадресованного сообщения", "пересл", "ответы ниже|см. ниже|по тексту|красным"),
    "Slovak, Slovenian": Language(
        "napísal|napísala|napísal(a)|napisal|je napisal|napisala", "od", "odoslané|dátum|poslano",
        "komu|za", "predmet|zadeva", "pôvodná správa|izvirno sporočilo",
        "preposlaná správa|posredovano sporočilo", "fw", "odpovede nižšie"),
    "Spanish": Language(
        "escribió", "de", "enviado|enviado el|enviados|fecha", "para", "asunto", "mensaje original",
        "mensaje reenviado|inicio del mensaje reenviado", "rv",
        "ver abajo|respuestas abajo|respondo abajo|entre líneas|en rojo|en azul"),
    "Swedish": Language(
        "skrev", "från", "skickat|datum", "till", "ämne", "ursprungligt meddelande|originalmeddelande",
        "vidarebefordrat meddelande|vidarebefordrat mejl", "vb", "svar nedan|se nedan|i rött"),
    "Thai": Language(
        "เขียนว่า", "จาก", "ส่ง|วันที่", "ถึง", "เรื่อง|ชื่อเรื่อง", "ข้อความต้นฉบับ",
        "ข้อความที่ส่งต่อ", "ส่งต่อ",
        "คำตอบด้านล่าง"),
    "Turkish": Language(
        "şunu yazdı|şunları yazdı|yazdı", "kimden|gönderen", "gönderildi|gönderilme|tarih", "kime|alıcı",
        "konu", "orijinal mesaj|özgün ileti|orijinal ileti", "yönlendirilen ileti|iletilen ileti", "ilt",
        "cevaplar aşağıda|kırmızı ile"),
    "Ukrainian": Language(
        "пише|написав|написала|написав(ла)", "від|від кого", "надіслано|дата", "кому", "тема",
        "оригінальне повідомлення|вихідне повідомлення", "переслане повідомлення", "пересл",
        "відповіді нижче"),
    "Vietnamese": Language(
        "đã viết", "từ", "đã gửi|ngày", "tới|đến", "chủ đề|tiêu đề", "thư gốc|tin nhắn gốc",
        "thư được chuyển tiếp|tin nhắn được chuyển tiếp", "chuyển tiếp", "trả lời bên dưới"),
}
# fmt: on

# Entries of `look_below` that may as well describe goods, and stems that show that they describe answers.
COLOURS = (
    "in red|in blue|in green|in bold|in caps|med rødt|in het rood|in het blauw|en rouge|en bleu|in rot|"
    "in blau|in rosso|i rødt|em vermelho|em azul|en rojo|en azul|i rött"
)
ANSWER_WORDS = (
    "answer|repl|respon|comment|note|remark|feedback|thought|input|update|edit|mark|highlight|added|mine|"
    "see|below|svar|komment|nedan|neden|under|antwo|opmerking|zie|onder|répon|remarque|retour|voir|dessous|"
    "anmerk|siehe|unten|ergänz|rispo|vedi|sotto|respo|respu|coment|abaixo|abajo"
)

# What starts the subject of a reply. Most clients write "Re" in every language.
REPLY_PREFIXES = (
    "re|aw|antw|antwort|sv|svar|r|rif|res|resp|réf|odp|odg|vá|ynt|atb|ats|bls|trả lời|отв|ответ|на|відп|"
    "απ|σχετ|השב|תשובה|رد|پاسخ|उत्तर|ตอบกลับ|回复|答复|回覆|答覆|返信|회신|답장"
)


def phrases(field: str) -> frozenset[str]:
    """One field's entries in all languages: a client's language need not be the message's."""
    return frozenset(
        phrase for language in LANGUAGES.values() for phrase in getattr(language, field).split("|")
    )
